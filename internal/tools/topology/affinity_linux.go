package topology

import (
	"os"

	"golang.org/x/sys/unix"
)

// This gives the CPUs that the calling thread may use.
func This() (Machine, error) {
	var set unix.CPUSet
	if err := unix.SchedGetaffinity(0, &set); err != nil {
		return Machine{}, os.NewSyscallError("sched_getaffinity", err)
	}
	m := Machine{Sysfs: os.DirFS("/sys/devices/system/cpu")}
	for cpu, count := 0, set.Count(); len(m.CPUs) < count; cpu++ {
		if set.IsSet(cpu) {
			m.CPUs = append(m.CPUs, cpu)
		}
	}
	return m, nil
}

// Confine keeps the calling thread, and each process that it then starts, to some CPUs.
func Confine(cpus []int) error {
	var set unix.CPUSet
	for _, cpu := range cpus {
		set.Set(cpu)
	}
	return os.NewSyscallError("sched_setaffinity", unix.SchedSetaffinity(0, &set))
}
