//go:build system

package mpi

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sennit-go/sennit/internal/testing/testkit"
)

// fortranSources has each module before its users.
func fortranSources(t *testing.T) []string {
	first := "testdata/fortran/checks.f90"
	rest := slices.DeleteFunc(glob(t, "testdata/fortran/*.[fc]*"), func(path string) bool { return path == first })
	return append([]string{first}, rest...)
}

// inFortran builds the program with our mpifort, which compiles its C too. As it is not position-independent,
// it has addresses of its own for the library's routines.
func inFortran(t *testing.T) string {
	program := filepath.Join(built, "fortran")
	output(t, ours(t, "bin/mpifort"), append(fortranSources(t), "-w", "-O1", "-fopenmp", "-ffpe-trap=invalid,zero,overflow", "-fno-pie", "-no-pie", "-J"+t.TempDir(), "-o", program)...)
	return program
}

// forMPICH has the flags that a package is built with. It knows only MPICH's files, and names their place.
func forMPICH(t *testing.T) []string {
	return []string{"-w", "-fallow-argument-mismatch", "-I" + mpich(t, "include"),
		"-L" + mpich(t, "lib"), "-Wl,--disable-new-dtags,-rpath," + mpich(t, "lib"), "-lmpifort", "-lmpi"}
}

func inFortranForMPICH(t *testing.T) string {
	program, modules := filepath.Join(built, "fortran-mpich"), t.TempDir()
	for _, name := range []string{"mpi.mod", "mpi_f08.mod"} {
		relabel(t, mpich(t, "include/"+name), ours(t, "include/"+name), filepath.Join(modules, name))
	}
	// MPICH 5.0 declares MPI_F_sync_reg and lacks it.
	flags := []string{"-fopenmp", "-J" + modules, "-I" + modules, "-o", program, "-Wl,--defsym,mpi_f_sync_reg_=ignore_"}
	output(t, "gfortran", slices.Concat(fortranSources(t), flags, forMPICH(t))...)
	return program
}

// relabel copies a module with the first line of another. That line names the version of the format, and gfortran
// reads only its own, though versions 15 and 16 differ in nothing that MPICH's modules use.
func relabel(t *testing.T, from, like, to string) {
	split := func(path string) (first, rest string) {
		unpacked, err := gzip.NewReader(strings.NewReader(read(t, path)))
		must(t, err)
		text, err := io.ReadAll(unpacked)
		must(t, err)
		first, rest, _ = strings.Cut(string(text), "\n")
		return first, rest
	}
	first, _ := split(like)
	_, rest := split(from)
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := io.WriteString(w, first+"\n"+rest)
	must(t, err)
	must(t, w.Close())
	must(t, os.WriteFile(to, packed.Bytes(), 0o600))
}

func TestFortran(t *testing.T) {
	testkit.NeedPrograms(t, "gfortran")
	for _, abi := range []struct {
		name, library string
		build         func(*testing.T) string
	}{{"standard", "libmpifort_abi.so.1", inFortran}, {"MPICH", "libmpifort.so.12", inFortranForMPICH}} {
		t.Run(abi.name, func(t *testing.T) {
			program := abi.build(t)
			for _, transport := range []string{"shm", "tcp"} {
				t.Run(transport, func(t *testing.T) {
					printed := newHost(t).start("SENNIT_TRANSPORTS="+transport, ours(t, "bin/mpiexec"), "-n", "3", program, "library",
						"include", "module", "f08", "callbacks", "optimised", "sections", "copies", "partitions", "components", "refusals", "mixed", "spawn").want(0)
					if !strings.Contains(printed, "Sennit") || !strings.Contains(printed, ours(t, "lib/"+abi.library)) {
						t.Errorf("another library ran:\n%s", printed)
					}
				})
			}
			t.Run("fatal", func(t *testing.T) {
				r := newHost(t).sennit(1, program, "fatal")
				if r.status() == 0 || !strings.Contains(r.stderr.String(), "reach beyond the array section") {
					t.Errorf("the error was not fatal, or lacks its cause:\n%s", &r.stderr)
				}
			})
			t.Run("threads", func(t *testing.T) { newHost(t).sennit(1, "--bind-to=none", program, "threads").want(0) })
			t.Run("abort", func(t *testing.T) {
				h := newHost(t)
				h.sennit(1, program, "abort").want(3, "MPI_Abort was called")
				equal(t, read(t, filepath.Join(h.dir, "log")), "last words\n")
			})
			t.Run("death", func(t *testing.T) {
				r := newHost(t).sennit(2, "--keep-going", program, "death")
				if r.status(); !strings.Contains(r.stdout.String(), "survived") {
					t.Errorf("rank 0 did not go on:\n%s", &r.stderr)
				}
			})
		})
	}
}

// TestFortranHasMPICHsSymbols leaves out MPICH's own extensions and internals, and the names for other compilers.
func TestFortranHasMPICHsSymbols(t *testing.T) {
	symbols := func(path string) []string {
		return names(`(?m) ((?:p?mpir?_\w*[a-z0-9]_|mpi[fp]\w+_|MPIR_F08_MPI\w+|__mpi_(?:f08|constants|sizeofs)\w+))$`, output(t, "nm", "-D", "--defined-only", path))
	}
	have := symbols(ours(t, "lib/libmpifort.so.12"))
	for _, name := range symbols(mpich(t, "lib/libmpifort.so.12")) {
		if _, found := slices.BinarySearch(have, name); !found && len(names(`(stream|c_status|_c2f08|_f082c|_assign_)`, strings.ToLower(name))) == 0 {
			t.Errorf("libmpifort.so.12 lacks %s", name)
		}
	}
}

func TestFortranRemovedRoutines(t *testing.T) {
	newHost(t).sennit(1, compile(t, "gfortran", "fortran-removed", "testdata/fortran/mpich/*.f90", forMPICH(t)...)).want(0)
}

func TestBuildWithoutFortran(t *testing.T) {
	dir := t.TempDir()
	said := output(t, "env", "FC=no-such-compiler", "../../bindings/mpi/build", dir)
	if !strings.Contains(said, "no-such-compiler is missing") || missing(dir+"/lib/libmpifort.so.12") || !missing(dir+"/bin/mpifort") {
		t.Errorf("the build should have only the library for MPICH's ABI, and say why:\n%s", said)
	}
}
