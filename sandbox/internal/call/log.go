package call

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

const (
	maxLog          = 1 << 20 // written in one call; more stops the guest
	maxShown        = 64 << 10
	maxLines        = 1000
	maxCrashMessage = 600
)

// A log is what a guest has written in one call.
type log struct {
	text    []byte
	flushed int // bytes of text
	lines   int
	cut     bool
}

// Log appends to the guest's log.
func (c *Call) Log(text []byte) {
	if len(c.log.text)+len(text) > maxLog {
		c.Stop(TooLarge("log", maxLog))
	}
	c.log.text = append(c.log.text, text...)
}

// flush hands new lines to the host.
func (l *log) flush(show func(string)) {
	if show == nil || l.cut {
		return
	}
	for line := range bytes.Lines(l.text[l.flushed:]) {
		room := maxShown - l.flushed
		l.flushed += len(line)
		if text := printable(line[:min(len(line), room)]); text != "" {
			l.lines++
			show(text)
		}
		l.cut = len(line) > room || l.lines == maxLines
		if l.cut {
			show("(the rest of this call's log is left out)")
			return
		}
	}
}

// printable returns a line as valid UTF-8 without terminal controls.
func printable(line []byte) string {
	return strings.TrimRight(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\t' {
			return ' '
		}
		return r
	}, string(line)), " ")
}

var (
	// How the runtimes of Go and Rust begin to report a panic.
	panicLine = regexp.MustCompile(`(?m)^(panic: |fatal error: |thread '.*panicked at )`)
	goFrame   = regexp.MustCompile(`(?m)^(\S.*)\n\t(\S+\.go:\d+)`)
)

// crashMessage returns the part of the log that best explains a crash.
func (l *log) crashMessage() string {
	var words []byte
	var place string
	if at := panicLine.FindIndex(l.text); at != nil {
		var trace []byte
		words, trace, _ = bytes.Cut(l.text[at[0]:], []byte("\n\n"))
		words = words[:min(len(words), maxCrashMessage)]
		for _, frame := range goFrame.FindAllSubmatch(trace, 20) {
			if !bytes.HasPrefix(frame[1], []byte("runtime.")) && !bytes.HasPrefix(frame[1], []byte("panic(")) {
				place = " (at " + printable(frame[2][max(0, len(frame[2])-maxCrashMessage):]) + ")"
				break
			}
		}
	} else {
		words = l.text[max(0, len(l.text)-maxCrashMessage):]
	}
	return strings.Join(strings.Fields(printable(words)), " ") + place
}

// explain turns the runtime's report of a trap into one line for people.
func (c *Call) explain(err error) error {
	report, _, hasTrace := strings.Cut(err.Error(), "\nwasm stack trace:")
	switch {
	case report == "stack overflow":
		return errStack
	case !hasTrace:
		return err
	}
	report, _, _ = strings.Cut(report, "\n")
	report = strings.TrimSuffix(strings.TrimPrefix(report, "wasm error: "), " (recovered by wazero)")
	return c.crash("it crashed (" + report + ")")
}

func (c *Call) crash(what string) error {
	if words := c.log.crashMessage(); words != "" {
		return fmt.Errorf("%s: %s", what, words)
	}
	return errors.New(what)
}
