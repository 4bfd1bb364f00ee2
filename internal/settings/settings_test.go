package settings

import (
	"bytes"
	"crypto/tls"
	"encoding/base32"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"math/big"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sennit-go/sennit/internal/base/memory"
)

// isolate gives the test an empty environment and home, and the path of the secret file there.
func isolate(t *testing.T) string {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "SENNIT_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("HOME", t.TempDir())
	t.Setenv("TMPDIR", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", "")
	dir, err := os.UserConfigDir()
	must(t, err)
	return filepath.Join(dir, "sennit", "secret")
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func resolved(t *testing.T, g Given) *Settings {
	t.Helper()
	s, err := Resolve(g)
	must(t, err)
	return s
}

func refused(t *testing.T, g Given, words ...string) {
	t.Helper()
	_, err := Resolve(g)
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("got %v, want an error that mentions %q", err, word)
		}
	}
}

func TestDefaults(t *testing.T) {
	isolate(t)
	s := resolved(t, Given{})
	if !s.Shm || !s.TCP || s.Progress != ProgressAdaptive || s.BufferBytes != 256<<20 || s.LostAfter != 30*time.Second ||
		s.StallLimit != 0 || s.Secret == nil || s.TLS != nil || !s.Interfaces.Empty() {
		t.Fatalf("got %+v", s)
	}
}

func TestConfigComesBeforeTheEnvironment(t *testing.T) {
	file := isolate(t)
	for variable, value := range map[string]string{
		"SENNIT_PROGRESS": "poll", "SENNIT_TRANSPORTS": " TCP ", "SENNIT_SECRET": "of the environment, 5c1e9b70", "SENNIT_BUFFER": "2 MiB",
		"SENNIT_PORTS": "7000-7009", "SENNIT_ADVERTISE": "gateway, ::1, [::2]:9", "SENNIT_LOST_AFTER": "5m",
	} {
		t.Setenv(variable, value)
	}
	s := resolved(t, Given{Progress: "block"})
	if s.Progress != ProgressBlock || s.Shm || !s.TCP || string(s.Secret) != "of the environment, 5c1e9b70" || s.BufferBytes != 2<<20 ||
		s.LeastPort != 7000 || s.MostPort != 7009 || fmt.Sprint(s.Advertise) != "[gateway:0 [::1]:0 [::2]:9]" || s.LostAfter != 5*time.Minute {
		t.Errorf("got %+v", s)
	}
	for _, want := range []Origin{
		{"SENNIT_PROGRESS", "block", "config"}, {"SENNIT_LOST_AFTER", "5m", "environment"},
		{"SENNIT_STALL_LIMIT", "0", "default"}, {"SENNIT_SECRET", "(hidden)", "environment"},
	} {
		if !slices.Contains(s.Origins, want) {
			t.Errorf("%v is not among %v", want, s.Origins)
		}
	}
	t.Setenv("SENNIT_AUTH", "none")
	if secret := resolved(t, Given{}).Secret; secret != nil {
		t.Errorf("with no authentication, the secret is %q", secret)
	}
	if secret := resolved(t, Given{Secret: "given in the config, 83fa20d4"}).Secret; string(secret) != "given in the config, 83fa20d4" {
		t.Errorf("the secret is %q", secret)
	}
	if _, err := os.Stat(file); err == nil {
		t.Error("a secret file was made for nothing")
	}
}

func TestThePoolIsHalfOfTheMemoryUnlessSet(t *testing.T) {
	isolate(t)
	want := func(g Given, bytes int, value, source string) {
		t.Helper()
		if s := resolved(t, g); s.PoolBytes != bytes || !slices.Contains(s.Origins, Origin{"SENNIT_POOL", value, source}) {
			t.Errorf("the pool has %d bytes and not %d, or is not %s by %s in %v", s.PoolBytes, bytes, value, source, s.Origins)
		}
	}
	want(Given{}, memory.Total()/2, "auto", "default")
	t.Setenv("SENNIT_POOL", "8GiB")
	want(Given{}, 8<<30, "8GiB", "environment")
	want(Given{PoolBytes: 1 << 20}, 1<<20, "1048576", "config")
	refused(t, Given{PoolBytes: -1}, "Config.PoolBytes")
}

func TestABadValueNamesItsVariable(t *testing.T) {
	isolate(t)
	for variable, values := range map[string][]string{
		"SENNIT_TRANSPORTS":  {"udp", "shm,", "shm tcp"},
		"SENNIT_INTERFACES":  {"10.0.0.0/99", "eth["},
		"SENNIT_PROGRESS":    {"spin"},
		"SENNIT_PORTS":       {"0", "9-8", "1-65536", "-", "x"},
		"SENNIT_ADVERTISE":   {"a b", ":80", "a:0", "a,", strings.Repeat("a,", 32) + "a"},
		"SENNIT_BUFFER":      {"1023KiB", "-1G", "1T", "1.5G", "99999999999G"},
		"SENNIT_POOL":        {"0", "1023KiB", "-1G", "50%", "half", "99999999999G"},
		"SENNIT_LOST_AFTER":  {"30", "0s", "-1s"},
		"SENNIT_STALL_LIMIT": {"-1s", "never"},
		"SENNIT_AUTH":        {"off"},
		"SENNIT_TLS_CERT":    {"alone.pem"},
	} {
		for _, value := range values {
			t.Setenv(variable, value)
			refused(t, Given{}, variable, "accepts")
		}
		t.Setenv(variable, "")
	}
	refused(t, Given{LostAfter: -1}, "Config.LostAfter")
	refused(t, Given{NoAuth: true, Secret: "both"}, "Config.NoAuth")
	refused(t, Given{TLS: &tls.Config{MaxVersion: tls.VersionTLS12}}, "Config.TLS")
	for _, variable := range []string{"SENNIT_TLS_CERT", "SENNIT_TLS_KEY", "SENNIT_TLS_CA"} {
		t.Setenv(variable, filepath.Join(t.TempDir(), "missing"))
	}
	refused(t, Given{}, "SENNIT_TLS_CERT", "missing")
}

func TestManyStartersShareOnePrivateSecretFile(t *testing.T) {
	file := isolate(t)
	secrets, errs := make([][]byte, 16), make([]error, 16)
	var all sync.WaitGroup
	for i := range secrets {
		all.Go(func() { secrets[i], _, errs[i] = userSecret() })
	}
	all.Wait()
	must(t, errors.Join(errs...))
	if secrets = slices.CompactFunc(secrets, bytes.Equal); len(secrets) != 1 || len(secrets[0]) < 32 {
		t.Errorf("got secrets %q", secrets)
	}
	info, err := os.Stat(file)
	must(t, err)
	beside, err := os.ReadDir(filepath.Dir(file))
	must(t, err)
	if info.Mode() != 0o600 || len(beside) != 1 {
		t.Errorf("the file's mode is %v, and its directory holds %v", info.Mode(), beside)
	}
}

func TestABadSecretFileIsRefused(t *testing.T) {
	file := isolate(t)
	resolved(t, Given{})
	must(t, os.WriteFile(file, []byte(" \n"), 0))
	refused(t, Given{}, file, "empty", "SENNIT_SECRET")
	must(t, os.WriteFile(file, make([]byte, mostSecretFileBytes+1), 0))
	refused(t, Given{}, file, "more than")
	must(t, errors.Join(os.WriteFile(file, []byte("known"), 0), os.Chmod(file, 0o640)))
	refused(t, Given{}, file, "other users")
}

func TestAUserWithNoHomeIsToldWhatToSet(t *testing.T) {
	isolate(t)
	for _, home := range []string{"", os.DevNull} {
		t.Setenv("HOME", home)
		refused(t, Given{}, "SENNIT_SECRET", "HOME", "no private directory")
	}
	if left, err := os.ReadDir(os.TempDir()); len(left) > 0 || err != nil {
		t.Errorf("the temporary directory holds %v: %v", left, err)
	}
}

func TestASecretIsTheSameHoweverItIsSaved(t *testing.T) {
	file := isolate(t)
	want := string(resolved(t, Given{}).Secret)
	for _, text := range []string{want, want + "\r\n", "\ufeff" + want + "\r\n", " " + want + " \n\n"} {
		must(t, os.WriteFile(file, []byte(text), 0))
		for _, variable := range []string{text, ""} {
			t.Setenv("SENNIT_SECRET", variable)
			if got := resolved(t, Given{}).Secret; string(got) != want {
				t.Errorf("%q gives %q", text, got)
			}
		}
	}
}

func TestAGuessableSecretIsRefused(t *testing.T) {
	file := isolate(t)
	resolved(t, Given{})
	for _, weak := range []string{
		"x", "hunter2", "Summer-Holiday-2026", strings.Repeat("a", 64), strings.Repeat("A", 52), strings.Repeat("s3cr3t!", 9),
		"PasswordPassword123456789", "0123456789abcdef0123456789abcdef", "qwertyuiopasdfghjklzxcvbnm", "my-sennit-secret-password",
		"mysupersecretpassword123", "my-super-secret-password", "thisisaverylongpassword", "super-secret-key-12345", "change-me-in-production",
		"correct horse battery staple", "MyClusterPassword2026!", "CHANGE_ME_BEFORE_DEPLOYING",
	} {
		if checkStrength(weak) == nil {
			t.Fatalf("%q is accepted", weak)
		}
		refused(t, Given{Secret: weak}, "Config.Secret", "easy to guess", "openssl rand")
		must(t, os.WriteFile(file, []byte(weak), 0))
		refused(t, Given{}, file, "easy to guess")
		t.Setenv("SENNIT_SECRET", weak)
		refused(t, Given{}, "SENNIT_SECRET", "easy to guess")
		t.Setenv("SENNIT_SECRET", "")
	}
	random, raw := rand.NewChaCha8([32]byte{}), make([]byte, 16)
	for range 5000 {
		_, _ = random.Read(raw) // it never fails
		for _, strong := range []string{hex.EncodeToString(raw), base64.RawURLEncoding.EncodeToString(raw), base32.StdEncoding.EncodeToString(raw), new(big.Int).SetBytes(raw).String()} {
			if err := checkStrength(strong); err != nil {
				t.Fatalf("%s %v", strong, err)
			}
		}
	}
	for letters := make([]byte, leastSecretBytes); len(letters) < 25; letters = append(letters, 0) {
		for range 500 {
			for i := range letters {
				letters[i] = lower[random.Uint64()%26]
			}
			must(t, checkStrength(string(letters)))
		}
	}
	must(t, checkStrength("rain tide moss lane cord pine"))
	must(t, checkStrength("gravel onion twelve harbour mint lasso"))
}

func TestEncrypt(t *testing.T) {
	isolate(t)
	if got := resolved(t, Given{}).Encrypt; got != EncryptAuto {
		t.Errorf("the default is %v", got)
	}
	t.Setenv("SENNIT_ENCRYPT", " Never ")
	if never, always := resolved(t, Given{}).Encrypt, resolved(t, Given{Encrypt: "always"}).Encrypt; never != EncryptNever || always != EncryptAlways {
		t.Errorf("got %v and %v", never, always)
	}
	refused(t, Given{TLS: new(tls.Config)}, "SENNIT_ENCRYPT", "certificates")
	refused(t, Given{Encrypt: "yes"}, "SENNIT_ENCRYPT", "auto, always or never")
}
