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

	"github.com/sennit-go/sennit/internal/tools/launch"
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
	for i := range r.job.Programs {
		p := &r.job.Programs[i]
		p.Env = append(p.Env, "LD_LIBRARY_PATH="+strings.TrimSuffix(dir+":"+r.variable(p, "LD_LIBRARY_PATH"), ":"))
		if len(p.Args) == 0 || !hasOwnPath(p) {
			continue
		}
		if strings.Contains(dir, " ") {
			return fmt.Errorf("--mpi: the program has an RPATH, and the loader cannot preload from %q, whose name has a space", dir)
		}
		// After what is there already, such as a profiler, which must come first to take the MPI_ names.
		p.Env = append(p.Env, "LD_PRELOAD="+strings.TrimPrefix(r.variable(p, "LD_PRELOAD")+":"+filepath.Join(dir, mpiLibrary), ":"))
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
func (r *runner) variable(p *launch.Program, name string) string {
	for _, entry := range slices.Backward(slices.Concat(r.job.Env, p.Env)) {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return os.Getenv(name)
}

// hasOwnPath reports whether a program needs the MPI library and has an RPATH, which the loader
// searches before LD_LIBRARY_PATH. Conda's compilers give one that leads to their own MPI.
func hasOwnPath(p *launch.Program) bool {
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
	return len(rpath) > 0 && slices.Contains(needed, mpiLibrary)
}
