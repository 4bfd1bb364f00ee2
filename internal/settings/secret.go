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

	"github.com/sennit-go/sennit/internal/base/sys"
)

const mostSecretFileBytes = 4096

func (s *Settings) resolveSecret(given string) error {
	secret, source, name := []byte(given), "config", "Config.Secret (like SENNIT_SECRET)"
	if len(secret) == 0 {
		secret, source, name = trimSecret([]byte(os.Getenv("SENNIT_SECRET"))), "environment", "SENNIT_SECRET"
	}
	if len(secret) == 0 {
		var err error
		if secret, source, err = userSecret(); err != nil {
			return fmt.Errorf("no secret: set SENNIT_SECRET, or mend this: %w", sys.Explain(err))
		}
		name = "the secret in " + source + " (like SENNIT_SECRET)"
	}
	if err := checkStrength(string(secret)); err != nil {
		return fmt.Errorf("%s %w", name, err)
	}
	s.Secret = secret
	s.Origins = append(s.Origins, Origin{"SENNIT_SECRET", "(hidden)", source})
	return nil
}

// trimSecret drops what an editor, or a copy of the file into a variable, puts around a secret.
func trimSecret(text []byte) []byte {
	return bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))
}

// userSecret reads the user's secret file, which it makes on first use.
func userSecret() (secret []byte, path string, err error) {
	config, err := os.UserConfigDir()
	dir := filepath.Join(config, "sennit")
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return nil, "", fmt.Errorf("there is no private directory to keep one in (set HOME or XDG_CONFIG_HOME to one that you can write): %w", err)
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
	if secret = trimSecret(secret); len(secret) == 0 {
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
