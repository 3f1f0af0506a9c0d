package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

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
