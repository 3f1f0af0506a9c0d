// Command dist builds the release archives and their checksums into dist/, and
// tries the one that runs on this machine.
package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

const out = "dist"

func main() {
	log.SetFlags(0)
	platforms := os.Args[1:]
	if len(platforms) == 0 {
		platforms = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64"}
	}
	if err := run(platforms); err != nil {
		log.Fatal(err)
	}
}

func run(platforms []string) error {
	if err := errors.Join(os.RemoveAll(out), os.Mkdir(out, 0o755)); err != nil {
		return err
	}
	var sums []byte
	for _, platform := range platforms {
		system, arch, _ := strings.Cut(platform, "/")
		name, data, err := build(system, arch)
		if err == nil {
			err = os.WriteFile(filepath.Join(out, name), data, 0o644)
		}
		status := "built, not tested"
		if err == nil && system == runtime.GOOS && arch == runtime.GOARCH {
			status, err = "tested: unpacked, it ran a turn with its guests", try(filepath.Join(out, name))
		}
		if err != nil {
			return fmt.Errorf("%s: %w", platform, err)
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(data), name)
		fmt.Printf("%s/%-28s %s\n", out, name, status)
	}
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), sums, 0o644)
}

// build returns an archive with one folder, bridle.
func build(system, arch string) (name string, data []byte, err error) {
	stage, err := os.MkdirTemp("", "bridle-dist-")
	if err != nil {
		return "", nil, err
	}
	defer os.RemoveAll(stage)
	folder := filepath.Join(stage, "bridle")
	compile := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", folder+string(filepath.Separator), "./cmd/bridle")
	compile.Env, compile.Stderr = environ(system, arch), os.Stderr
	terms, err := licences(system, arch)
	if err != nil {
		return "", nil, err
	}
	err = errors.Join(compile.Run(), os.CopyFS(filepath.Join(folder, "docs"), os.DirFS("docs")),
		os.WriteFile(filepath.Join(folder, "THIRD-PARTY-LICENSES"), terms, 0o644))
	for _, file := range []string{"README.md", "LICENSE"} {
		text, reading := os.ReadFile(file)
		err = errors.Join(err, reading, os.WriteFile(filepath.Join(folder, file), text, 0o644))
	}
	if err != nil {
		return "", nil, err
	}
	return pack(fmt.Sprintf("bridle-%s-%s", system, arch), os.DirFS(stage), system == "windows")
}

func environ(system, arch string) []string {
	return append(os.Environ(), "GOOS="+system, "GOARCH="+arch, "CGO_ENABLED=0")
}

func pack(name string, files fs.FS, zipped bool) (string, []byte, error) {
	var data bytes.Buffer
	if zipped {
		w := zip.NewWriter(&data)
		err := errors.Join(w.AddFS(files), w.Close())
		return name + ".zip", data.Bytes(), err
	}
	z := gzip.NewWriter(&data)
	w := tar.NewWriter(z)
	err := errors.Join(w.AddFS(files), w.Close(), z.Close())
	return name + ".tar.gz", data.Bytes(), err
}

const (
	recipe = "[model]\nscript = 'replies.toml'\n[[guest]]\nsource = 'builtin:secrets'\ngrants = { rewrite = true }\n"
	script = "[[reply]]\ncall = [{ tool = 'read', args = { path = 'db.yml' } }]\n[[reply]]\nexpect = ['REDACTED']\ntext = 'Done.'\n"
)

// try unpacks an archive outside the checkout, and has it keep a secret from a scripted model.
func try(archive string) error {
	dir, err := os.MkdirTemp("", "bridle-try-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	for name, text := range map[string]string{"agent.toml": recipe, "replies.toml": script, "db.yml": "postgres://app:s3cr3tPa55@db"} {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	program := filepath.Join(dir, "bridle", "bridle")
	for _, line := range [][]string{
		{"tar", "-xf", archive, "-C", dir},
		{program, "-C", dir, "run", "--recipe", "agent.toml", "read db.yml"},
		{program, "-C", dir, "replay", "last", "--verify"},
	} {
		cmd := exec.Command(line[0], line[1:]...)
		cmd.Env = append(os.Environ(), "BRIDLE_HOME="+filepath.Join(dir, "home"))
		if said, failed := cmd.CombinedOutput(); failed != nil {
			return errors.Join(err, fmt.Errorf("%q: %w\n%s", line, failed, said))
		}
	}
	return err
}

var licenceFile = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice)`)

// licences returns the terms of all that is in a platform's binary: Go, the
// command's libraries, and those of the JavaScript engine that it embeds.
func licences(system, arch string) ([]byte, error) {
	const format = `{{if .Standard}}Go {{context.GOROOT}}{{else if not .Module.Main}}{{.Module.Path}} {{.Module.Dir}}{{end}}`
	var modules []string
	for _, program := range [][3]string{{system, arch, "./cmd/bridle"}, {"wasip1", "wasm", "./guests/sdk/js/internal/engine"}} {
		list := exec.Command("go", "list", "-deps", "-f", format, program[2])
		list.Env, list.Stderr = environ(program[0], program[1]), os.Stderr
		listed, err := list.Output()
		if err != nil {
			return nil, err
		}
		modules = slices.AppendSeq(modules, strings.Lines(string(listed)))
	}
	slices.Sort(modules)

	var all []byte
	for _, line := range slices.Compact(modules) {
		module, dir, _ := strings.Cut(strings.TrimSpace(line), " ")
		files, err := os.ReadDir(dir)
		files = slices.DeleteFunc(files, func(f os.DirEntry) bool { return f.IsDir() || !licenceFile.MatchString(f.Name()) })
		if len(files) == 0 {
			return nil, cmp.Or(err, fmt.Errorf("%s has no licence in %s", module, dir))
		}
		for _, f := range files {
			text, err := os.ReadFile(filepath.Join(dir, f.Name()))
			if err != nil {
				return nil, err
			}
			all = fmt.Appendf(all, "==== %s: %s\n\n%s\n", module, f.Name(), text)
		}
	}
	return all, nil
}
