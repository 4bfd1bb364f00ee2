package launch

import (
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const (
	// MPILibrary is the name by which programs load Sennit's MPI library.
	MPILibrary = "libmpi_abi.so.1"
	// FindMPI has [Job.UseMPI] look beside this program, and in ./build/lib.
	FindMPI = "auto"
)

// UseMPI has the ranks load Sennit's MPI library from the directory that --mpi gave.
func (j *Job) UseMPI(flag string) error {
	dir, err := mpiDirectory(flag)
	if err != nil {
		return err
	}
	if strings.ContainsAny(dir, ":;$") {
		return fmt.Errorf("--mpi: the loader cannot search %q, whose name has one of : ; $", dir)
	}
	for i := range j.Programs {
		p := &j.Programs[i]
		env := slices.Concat(os.Environ(), j.Env, p.Env)
		p.Env = append(p.Env, "LD_LIBRARY_PATH="+strings.TrimSuffix(dir+":"+variable(env, "LD_LIBRARY_PATH"), ":"))
		if len(p.Args) == 0 || !hasRPATH(p) {
			continue
		}
		if strings.Contains(dir, " ") {
			return fmt.Errorf("--mpi: the program has an RPATH, and the loader cannot preload from %q, whose name has a space", dir)
		}
		// After what is there already, such as a profiler, which must come first to take the MPI_ names.
		p.Env = append(p.Env, "LD_PRELOAD="+strings.TrimPrefix(variable(env, "LD_PRELOAD")+":"+filepath.Join(dir, MPILibrary), ":"))
	}
	return nil
}

func mpiDirectory(flag string) (string, error) {
	places := []string{flag}
	switch flag {
	case "":
		return "", errors.New("--mpi= needs a directory")
	case FindMPI:
		self, err := os.Executable()
		if err != nil {
			return "", err
		}
		places = []string{filepath.Join(filepath.Dir(self), "..", "lib"), filepath.Dir(self), filepath.Join("build", "lib")}
	}
	for _, dir := range places {
		if _, err := os.Stat(filepath.Join(dir, MPILibrary)); err == nil && isSennitMPI(dir) {
			return filepath.Abs(dir)
		}
	}
	return "", fmt.Errorf("--mpi: Sennit's %s is not in %s: build it with \"make mpi\", and give its place as --mpi=DIRECTORY",
		MPILibrary, strings.Join(places, " or "))
}

// hasRPATH reports whether a program needs the MPI library and has an RPATH, which the loader
// searches before LD_LIBRARY_PATH. Conda's compilers give one that leads to their own MPI.
func hasRPATH(p *Program) bool {
	program := p.Args[0]
	if found, err := exec.LookPath(program); err == nil && !strings.Contains(program, "/") {
		program = found
	} else if !filepath.IsAbs(program) {
		program = filepath.Join(p.Dir, program)
	}
	file, err := elf.Open(program)
	if err != nil {
		return false // a script, or a program that only other hosts have
	}
	defer func() { _ = file.Close() }() // it was only read
	needed, _ := file.ImportedLibraries()
	rpath, _ := file.DynString(elf.DT_RPATH)
	return len(rpath) > 0 && slices.Contains(needed, MPILibrary)
}
