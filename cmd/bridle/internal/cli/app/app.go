// Package app is what the commands share: the common flags, the standard streams,
// and the ways to load a recipe and to open the stores.
package app

import (
	"errors"
	"io/fs"
	"os"
	"sync"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/cmd/bridle/internal/telemetry"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
)

// App is what all commands share: the common flags, and the standard streams.
type App struct {
	Dir, Recipe string
	Policies    []string
	Overrides   host.Overrides
	// Untrusted, AcceptChanges and SendTo are the flags that lift a refusal to start or resume.
	Untrusted, AcceptChanges bool
	SendTo                   []string
	Database                 Database
	// JSON is --json, on a command that has it.
	JSON bool

	Stdin          *os.File
	Stdout, Stderr *render.Printer

	telemetry     *telemetry.Telemetry
	telemetryOnce sync.Once
}

// Enter obeys -C, so that every other path is relative to that folder.
func (a *App) Enter() error {
	if a.Dir == "" {
		return nil
	}
	if failed, ok := errors.AsType[*fs.PathError](os.Chdir(a.Dir)); ok {
		return exit.Usagef("-C %s: %w", a.Dir, failed.Err)
	}
	a.Dir = ""
	return nil
}

// observe starts telemetry, if the environment asks for it, and returns what a
// host is to call for each session. A fault in it never stops a command.
func (a *App) observe() func(string, event.RequestHeader) host.Observer {
	a.telemetryOnce.Do(func() {
		var err error
		a.telemetry, err = telemetry.Start(os.Getenv)
		if err != nil {
			a.Stderr.Warn("telemetry is off: " + err.Error())
		}
	})
	if a.telemetry == nil {
		return nil
	}
	return a.telemetry.Observe
}

// CloseTelemetry sends what is left. Only now is a failure shown, where it
// cannot break into a front end's screen.
func (a *App) CloseTelemetry() {
	if a.telemetry == nil {
		return
	}
	if err := a.telemetry.Close(); err != nil {
		a.Stderr.Warn("some telemetry was lost: " + err.Error())
	}
}

// PrintList prints one JSON object for each value, or else a table with a row for
// each. An empty table gives way to a note, if there is one.
func PrintList[T any](a *App, values []T, ifNone string, headings []render.Cell, row func(T) []render.Cell) error {
	if a.JSON {
		return render.PrintEach(a.Stdout, values)
	}
	if len(values) == 0 && ifNone != "" {
		a.Stderr.Note("%s", ifNone)
		return nil
	}
	rows := render.Table{headings}
	for _, value := range values {
		rows = append(rows, row(value))
	}
	a.Stdout.Table("", rows...)
	return nil
}
