package launch

import (
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// A program is a command that has been found on this host.
type program struct {
	path      string // which may be relative to dir
	args, env []string
	dir       string // empty for the supervisor's own
}

// withoutRepeats keeps the last entry of each name.
func withoutRepeats(env []string) []string { return (&exec.Cmd{Env: env}).Environ() }

// variable gives the value of a name's last entry in env.
func variable(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return ""
}

// resolve gives a path of the program's as the supervisor can use it.
func (p *program) resolve(path string) string {
	if filepath.IsAbs(path) {
		return path
	} else if p.dir == "" {
		return "./" + path
	}
	return p.dir + "/" + path
}

// newProgram works out a command's directory and environment on this host.
func newProgram(c command) (*program, error) {
	p := &program{args: c.Args}
	if info, err := os.Stat(c.Base); err == nil && info.IsDir() && syscall.Access(c.Base, 1) == nil {
		p.dir = c.Base
	} else {
		p.dir, _ = os.Getwd() // empty if it has been removed, which a program need not mind
	}
	if c.Dir != "" {
		p.dir = p.resolve(c.Dir)
		if _, err := os.Stat(p.dir + "/."); err != nil {
			return nil, fmt.Errorf("the ranks cannot start in %q: %w", c.Dir, errors.Unwrap(err))
		}
		if clean := filepath.Clean(p.dir); sameFile(clean, p.dir) {
			p.dir = clean
		}
	}
	p.env = withoutRepeats(slices.Concat(os.Environ(), []string{"PWD=" + p.dir}, c.Env))
	return p, nil
}

// lookPath finds a name as a shell would that had the program's directory and PATH.
func (p *program) lookPath(name string) (path string, err error) {
	if strings.Contains(name, "/") {
		_, err = exec.LookPath(p.resolve(name))
		return name, err
	}
	for _, dir := range filepath.SplitList(variable(p.env, "PATH")) {
		if path, err = exec.LookPath(p.resolve(filepath.Join(dir, name))); err == nil {
			return path, nil
		}
	}
	return "", exec.ErrNotFound
}

// interpreters are suggested for a script that cannot be run by itself.
var interpreters = map[string]string{".py": "python", ".sh": "bash", ".R": "Rscript", ".jl": "julia", ".pl": "perl"}

// find sets p.path. If the program cannot be run, the error suggests what the user meant.
func (p *program) find(searchDir bool) (err error) {
	name := p.args[0]
	if p.path, err = p.lookPath(name); err == nil {
		return nil
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	info, absent := os.Stat(p.resolve(name))
	_, notExecutable := exec.LookPath(p.resolve(name))
	hint := ""
	switch bare := !strings.Contains(name, "/"); {
	case absent != nil || !info.Mode().IsRegular():
		if !bare && !filepath.IsAbs(name) {
			hint = fmt.Sprintf(" (in %s)", p.dir)
		}
	case notExecutable == nil && searchDir:
		p.path = "./" + name
		return nil
	case notExecutable == nil:
		hint = fmt.Sprintf("; for the one in this directory, write %q", "./"+name)
	default:
		hint = "; make it executable (chmod +x)"
		if bare {
			hint = fmt.Sprintf("; the one in this directory is not executable: make it so (chmod +x) and write %q", "./"+name)
		}
		if interpreter := interpreters[filepath.Ext(name)]; interpreter != "" {
			hint += fmt.Sprintf(", or write %q", interpreter+" "+name)
		}
	}
	return fmt.Errorf("cannot run %q: %w%s", name, err, hint)
}

// firstLine gives the start of the program's file, up to a newline.
func (p *program) firstLine() string {
	file, err := os.Open(p.resolve(p.path))
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()               // it was only read
	start, _ := io.ReadAll(io.LimitReader(file, 512)) // what could be read will do
	line, _, _ := strings.Cut(string(start), "\n")
	return line
}

var errLineEnd = errors.New("has a carriage return: the file has Windows (CRLF) line ends, which dos2unix converts")

// checkLineEnd refuses a script whose carriage return would become part of its interpreter's name.
func (p *program) checkLineEnd() error {
	line, isScript := strings.CutPrefix(p.firstLine(), "#!")
	words := strings.Fields(line)
	if isScript && strings.HasSuffix(line, "\r") && (len(words) == 1 || len(words) == 2 && filepath.Base(words[0]) == "env") {
		return fmt.Errorf("cannot run %q: the name of its interpreter, %q, %w", p.args[0], line, errLineEnd)
	}
	return nil
}

// explain adds the cause to the kernel's refusal of a file that exists.
func (p *program) explain(err error) error {
	line := p.firstLine()
	script, isScript := strings.CutPrefix(line, "#!")
	if words := strings.Fields(script); isScript && len(words) > 0 {
		if _, unusable := exec.LookPath(p.resolve(words[0])); unusable != nil || errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("its interpreter %q: %w", words[0], err)
		}
	}
	if file, notELF := elf.Open(p.resolve(p.path)); notELF == nil {
		defer func() { _ = file.Close() }() // it was only read
		for _, segment := range file.Progs {
			if segment.Type == elf.PT_INTERP && errors.Is(err, fs.ErrNotExist) {
				loader, _ := io.ReadAll(io.LimitReader(segment.Open(), 512))
				return fmt.Errorf("its loader %q: %w", strings.TrimRight(string(loader), "\x00"), err)
			}
		}
		if errors.Is(err, syscall.ENOEXEC) {
			return fmt.Errorf("%w: it is built for %v", err, file.Machine)
		}
	}
	switch {
	case !errors.Is(err, syscall.ENOEXEC):
		return err
	case strings.HasPrefix(line, "\ufeff#!"):
		return fmt.Errorf("%w: a byte-order mark stands before its #! line, which names the interpreter %q", err, line[5:])
	}
	return fmt.Errorf("%w: a script needs a first line that names its interpreter, such as #!/bin/sh", err)
}

func runStatus(err error) int {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, exec.ErrNotFound) {
		return statusNotFound
	}
	return statusCannotRun
}
