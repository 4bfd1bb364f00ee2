// Package fakecuda builds a stand-in for the CUDA driver, for tests on machines that have no GPU. It never ships.
//
// It is as strict as a real driver may be. Device memory faults when the CPU touches it, queued work runs late, calls
// need cuInit and a current context, and a process cannot open its own IPC handle. It has two devices.
//
// Beside the driver's functions, the library exports these controls:
//
//	void fakecuda_fail_after(long copies)  // after so many more copies, every context has a sticky error; < 0 clears it
//	void fakecuda_refuse_ipc(int refuse)   // cuIpcOpenMemHandle fails while this is set
//	long fakecuda_count(const char *what)  // see testdata/driver/controls.c; -1 for an unknown name
package fakecuda

import (
	"embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
)

//go:embed testdata/driver
var sources embed.FS

// Build compiles the stand-in with cc into dir/libcuda.so.1, and returns that path.
func Build(dir string) (libraryPath string, err error) {
	return compile(dir)
}

// CheckAgainst compiles the stand-in against the real cuda.h in the folder include, in place of its own declarations.
// It fails if a name, a signature or a constant differs. It writes to dir, as Build does.
func CheckAgainst(dir, include string) error {
	_, err := compile(dir, "-DREAL_HEADER", "-Wmissing-prototypes", "-isystem", include)
	return err
}

func compile(dir string, flags ...string) (string, error) {
	library, err := filepath.Abs(filepath.Join(dir, "libcuda.so.1"))
	if err != nil {
		return "", err
	}
	work, err := os.MkdirTemp(dir, "fakecuda")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(work) }()
	if err := os.CopyFS(work, sources); err != nil {
		return "", err
	}
	files, err := fs.Glob(sources, "testdata/driver/*.c")
	if err != nil {
		return "", err
	}
	flags = append(flags, "-std=gnu11", "-D_GNU_SOURCE", "-O1", "-g", "-Wall", "-Wextra", "-Werror", "-fPIC", "-shared",
		"-pthread", "-Wl,-soname,libcuda.so.1", "-Wl,-z,nodelete", "-o", library)
	cc := exec.Command("cc", append(flags, files...)...)
	cc.Dir = work
	if out, err := cc.CombinedOutput(); err != nil {
		return "", fmt.Errorf("compiling the stand-in CUDA driver: %w\n%s", err, out)
	}
	return library, nil
}
