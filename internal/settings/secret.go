package settings

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/sennit-go/sennit/internal/sys"
)

const mostSecretFileBytes = 4096

func (s *Settings) resolveSecret(given string) error {
	secret, source := []byte(given), "config"
	if len(secret) == 0 {
		secret, source = []byte(os.Getenv("SENNIT_SECRET")), "environment"
	}
	if len(secret) == 0 {
		var err error
		if secret, source, err = userSecret(); err != nil {
			return fmt.Errorf("no secret: set SENNIT_SECRET, or mend this: %w", sys.Explain(err))
		}
	}
	s.Secret = secret
	s.Origins = append(s.Origins, Origin{"SENNIT_SECRET", "(hidden)", source})
	return nil
}

// userSecret reads the user's secret file, which it makes on first use. A user with no home to
// write in gets one in the temporary directory.
func userSecret() (secret []byte, path string, err error) {
	config, err := os.UserConfigDir()
	dir := filepath.Join(config, "sennit")
	if err != nil || os.MkdirAll(dir, 0o700) != nil {
		dir = filepath.Join(os.TempDir(), fmt.Sprintf("sennit-%d", os.Geteuid()))
		if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, "", err
		}
		info, err := os.Lstat(dir)
		if err == nil {
			err = checkPrivate(dir, info)
		}
		if err != nil {
			return nil, "", err
		}
	}
	path = filepath.Join(dir, "secret")
	if secret, err = readSecret(path); errors.Is(err, fs.ErrNotExist) {
		if err = makeSecret(path); err == nil {
			secret, err = readSecret(path)
		}
	}
	return secret, path, err
}

func checkPrivate(path string, info fs.FileInfo) error {
	if owner, ok := info.Sys().(*syscall.Stat_t); ok && int(owner.Uid) != os.Geteuid() && os.Geteuid() != 0 {
		return fmt.Errorf("%s belongs to another user", path)
	}
	if info.Mode().Perm()&0o077 != 0 {
		return fmt.Errorf("other users may read or write %s (chmod go= mends that)", path)
	}
	return nil
}

func readSecret(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // it was only read
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if err := checkPrivate(path, info); err != nil {
		return nil, err
	}
	secret, err := io.ReadAll(io.LimitReader(file, mostSecretFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(secret) > mostSecretFileBytes {
		return nil, fmt.Errorf("%s has more than %d bytes", path, mostSecretFileBytes)
	}
	if secret = bytes.TrimSpace(secret); len(secret) == 0 {
		return nil, fmt.Errorf("%s is empty", path)
	}
	return secret, nil
}

// makeSecret links a finished file into place, so that of many processes starting at once, all
// read the same whole secret.
func makeSecret(path string) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".secret")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }() // one that stays is private, and does no harm
	_, err = file.WriteString(rand.Text() + rand.Text() + "\n")
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Link(file.Name(), path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
