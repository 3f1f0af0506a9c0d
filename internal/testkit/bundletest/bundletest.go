// Package bundletest starts real OCI registries on loopback, for tests.
package bundletest

import (
	"bufio"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/bridle/bridle/internal/recipe/bundle"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

// Password is that of the one user of a private registry.
const Password = "hunter2"

const htpasswd = "dev:$2y$04$abcdefghijklmnopqrstuuV3duMsC0HpUex6N9qapiuOHHWkwRXVm\n"

// Registry is a running docker-registry.
type Registry struct {
	// Host is its address and port.
	Host string
	// Stop ends it before the test does.
	Stop func()

	dir string
}

// Start starts an empty registry. A private one wants a login.
func Start(t testing.TB, private bool) *Registry {
	t.Helper()
	program, dir := testenv.Need(t, "docker-registry"), t.TempDir()
	config := fmt.Sprintf("version: 0.1\nlog: {accesslog: {disabled: true}}\nhttp: {addr: '127.0.0.1:0', secret: test}\nstorage: {filesystem: {rootdirectory: %q}}\n", dir)
	if private {
		config += fmt.Sprintf("auth: {htpasswd: {realm: test, path: %q}}\n", write(t, dir, "htpasswd", htpasswd))
	}
	cmd := exec.Command(program, "serve", write(t, dir, "config.yml", config))
	cmd.Env = []string{"OTEL_TRACES_EXPORTER=none"}
	log, err := cmd.StderrPipe()
	check(t, err)
	check(t, cmd.Start())
	r := &Registry{dir: dir, Stop: sync.OnceFunc(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })}
	t.Cleanup(r.Stop)
	var said strings.Builder
	for lines := bufio.NewScanner(io.TeeReader(log, &said)); lines.Scan(); {
		if m := regexp.MustCompile(`listening on ([\d.:]+)`).FindStringSubmatch(lines.Text()); m != nil {
			go io.Copy(io.Discard, log) //nolint:errcheck // it only keeps the pipe from filling
			r.Host = m[1]
			return r
		}
	}
	t.Fatalf("docker-registry did not start:\n%s", &said)
	return nil
}

// Login writes Docker's config.json with a password for the registry, and
// returns the folder to name in DOCKER_CONFIG.
func (r *Registry) Login(t testing.TB, password string) string {
	auth := base64.StdEncoding.EncodeToString([]byte("dev:" + password))
	return filepath.Dir(write(t, t.TempDir(), "config.json", fmt.Sprintf(`{"auths":{%q:{"auth":%q}}}`, r.Host, auth)))
}

// Stored returns the file in which the registry keeps some content.
func (r *Registry) Stored(content []byte) string {
	sum := fmt.Sprintf("%x", sha256.Sum256(content))
	return filepath.Join(r.dir, "docker/registry/v2/blobs/sha256", sum[:2], sum, "data")
}

// Key returns the same key for the same name.
func Key(name string) ed25519.PrivateKey {
	seed := sha256.Sum256([]byte(name))
	return ed25519.NewKeyFromSeed(seed[:])
}

// Sign makes a bundle of files, with the [Key] of signer. It is a guest's
// unless entry is a .toml file.
func Sign(t testing.TB, signer, entry string, files map[string]string) *bundle.Bundle {
	t.Helper()
	d := bundle.Draft{Kind: bundle.KindGuest, Entry: entry, Files: map[string][]byte{}}
	if strings.HasSuffix(entry, ".toml") {
		d.Kind = bundle.KindRecipe
	}
	for name, text := range files {
		d.Files[name] = []byte(text)
	}
	b, err := d.Sign(Key(signer))
	check(t, err)
	return b
}

func write(t testing.TB, dir, name, text string) string {
	path := filepath.Join(dir, name)
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
