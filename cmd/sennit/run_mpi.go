package main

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
	mpiLibrary = "libmpi_abi.so.1"
	findMPI    = "auto"
)

// useMPI has the ranks load Sennit's MPI library.
func (r *runner) useMPI() error {
	dir, err := mpiDirectory(r.mpi)
	if err != nil {
		return err
	}
	if strings.ContainsAny(dir, ":;$") {
		return fmt.Errorf("--mpi: the loader cannot search %q, whose name has one of : ; $", dir)
	}
	r.prepend("LD_LIBRARY_PATH", dir)
	if len(r.job.Args) > 0 && r.hasOwnPath(r.job.Args[0]) {
		if strings.Contains(dir, " ") {
			return fmt.Errorf("--mpi: the program has an RPATH, and the loader cannot preload from %q, whose name has a space", dir)
		}
		// After what is there already, such as a profiler, which must come first to take the MPI_ names.
		r.job.Env = append(r.job.Env, "LD_PRELOAD="+strings.TrimPrefix(r.variable("LD_PRELOAD")+":"+filepath.Join(dir, mpiLibrary), ":"))
	}
	return nil
}

func mpiDirectory(flag string) (string, error) {
	places := []string{flag}
	switch flag {
	case "":
		return "", errors.New("--mpi= needs a directory")
	case findMPI:
		self, err := os.Executable()
		if err != nil {
			return "", err
		}
		places = []string{filepath.Join(filepath.Dir(self), "..", "lib"), filepath.Dir(self), filepath.Join("build", "lib")}
	}
	for _, dir := range places {
		// Another MPI's library has the same name, but not this one beside it.
		_, noMPI := os.Stat(filepath.Join(dir, mpiLibrary))
		if _, noSennit := os.Stat(filepath.Join(dir, "libsennit.so")); noMPI == nil && noSennit == nil {
			return filepath.Abs(dir)
		}
	}
	return "", fmt.Errorf("--mpi: Sennit's %s is not in %s: build it with \"make mpi\", and give its place as --mpi=DIRECTORY",
		mpiLibrary, strings.Join(places, " or "))
}

// variable gives the value that a rank on this host would get.
func (r *runner) variable(name string) string {
	for _, entry := range slices.Backward(r.job.Env) {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return os.Getenv(name)
}

func (r *runner) prepend(name, entry string) {
	if rest := r.variable(name); rest != "" {
		entry += ":" + rest
	}
	r.job.Env = append(r.job.Env, name+"="+entry)
}

// hasOwnPath reports whether a program needs the MPI library and has an RPATH, which the loader
// searches before LD_LIBRARY_PATH. Conda's compilers give one that leads to their own MPI.
func (r *runner) hasOwnPath(program string) bool {
	if strings.Contains(program, "/") && !filepath.IsAbs(program) && r.job.Dir != "" {
		program = filepath.Join(r.job.Dir, program)
	} else if found, err := exec.LookPath(program); err == nil {
		program = found
	}
	file, err := elf.Open(program)
	if err != nil {
		return false // a script, or a program that only other hosts have
	}
	defer func() { _ = file.Close() }() // it was only read
	needed, _ := file.ImportedLibraries()
	rpath, _ := file.DynString(elf.DT_RPATH)
	return len(rpath) > 0 && slices.Contains(needed, mpiLibrary)
}
