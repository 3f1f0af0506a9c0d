package journal

import (
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"slices"
	"strings"

	"github.com/bridle/bridle/host/event"
)

// maxExportLine bounds the memory that one line of an export can take.
const maxExportLine = 256 << 20

// ExportReader reads what [Store.Export] wrote, once, and checks it as it goes.
type ExportReader struct {
	// Session is the ID of the exported session.
	Session string

	lines  *bufio.Scanner
	number int
	sum    hash.Hash
	// last holds each session's latest record, without its data.
	last map[string]record
	// open holds the session that is being read, after those above it.
	open []string
	// announced is the session that the line before said would start.
	announced string
}

// OpenExport reads an export's first line.
func OpenExport(from io.Reader) (*ExportReader, error) {
	x := &ExportReader{lines: bufio.NewScanner(from), sum: sha256.New(), last: map[string]record{}}
	x.lines.Buffer(nil, maxExportLine)
	var header exportHeader
	switch {
	case !x.next() && x.failure() != nil:
		return nil, x.failure()
	case json.Unmarshal(x.lines.Bytes(), &header) != nil || header.Format != exportFormat || header.Version < 1:
		return nil, errors.New(`it is not an exported session; "bridle sessions export" writes those`)
	case header.Version > exportVersion:
		return nil, fmt.Errorf("it has version %d, and this version of Bridle knows only up to %d: upgrade Bridle", header.Version, exportVersion)
	}
	x.Session, x.announced = header.Session, header.Session
	return x, nil
}

// next adds the current line to the sum, and moves on.
func (x *ExportReader) next() bool {
	x.number++
	if x.number > 1 {
		x.sum.Write(x.lines.Bytes())
		x.sum.Write([]byte{'\n'})
	}
	return x.lines.Scan()
}

// failure says why there are no more lines, unless the file has ended.
func (x *ExportReader) failure() error {
	if errors.Is(x.lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d is longer than %d MiB, which is the limit for an event", x.number, maxExportLine>>20)
	}
	return x.lines.Err()
}

func (x *ExportReader) damaged(what string) error {
	return fmt.Errorf("it is damaged at line %d: %s; export the session again", x.number, what)
}

// Walk gives the events to yield in the order of [Store.Walk], until that fails.
// The export is known to be whole only if Walk returns nil.
func (x *ExportReader) Walk(yield func(event.Event) error) error {
	return x.walk(func(_ record, e event.Event) error { return yield(e) }, func(Rating) error { return nil })
}

func (x *ExportReader) walk(onEvent func(record, event.Event) error, onRating func(Rating) error) error {
	for x.next() {
		var line exportLine
		err := json.Unmarshal(x.lines.Bytes(), &line)
		switch rating := line.Rating; {
		case err != nil:
			return x.damaged("the line is cut off or garbled")
		case line.End != "":
			return x.end(line.End)
		case rating == nil:
			err = x.event(line, onEvent)
		case rating.Message < 1 || rating.Message > x.last[rating.Session].seq:
			return x.damaged("a rating has no message")
		default:
			err = onRating(*rating)
		}
		if err != nil {
			return err
		}
	}
	if err := x.failure(); err != nil {
		return err
	}
	return x.damaged("its end is missing")
}

func (x *ExportReader) end(sum string) error {
	if sum != hex.EncodeToString(x.sum.Sum(nil)) || len(x.last) == 0 {
		return x.damaged("the lines before it do not match their hash")
	}
	for x.next() {
		if len(x.lines.Bytes()) > 0 {
			return x.damaged("it goes on after its end")
		}
	}
	return x.failure()
}

func (x *ExportReader) event(line exportLine, yield func(record, event.Event) error) error {
	previous := x.last[line.Session]
	r := record{seq: line.Seq, time: line.Time, kind: line.Type, data: line.Data}
	r.hash = r.sum(line.Session, previous.hash)
	if r.seq != previous.seq+1 {
		return x.damaged("an event is missing")
	}
	if hex.EncodeToString(r.hash) != line.Hash {
		return x.damaged(fmt.Sprintf("event %d does not match its hash", r.seq))
	}
	e, err := r.event(line.Session)
	if err != nil {
		return x.damaged(err.Error())
	}
	if !x.place(e) {
		return x.damaged("an event does not belong there")
	}
	r.blobs = slices.Clone(event.Blobs(e.Data))
	if !slices.EqualFunc(r.blobs, line.Blobs, matches) {
		return x.damaged(fmt.Sprintf("a blob of event %d is missing, or does not match its digest", r.seq))
	}
	for i, data := range line.Blobs {
		r.blobs[i].Data = data
	}
	x.last[line.Session] = record{seq: r.seq, hash: r.hash}
	return yield(r, e)
}

// place follows the nesting of sessions, and reports whether an event fits it.
func (x *ExportReader) place(e event.Event) bool {
	start, starts := e.Data.(event.SessionStart)
	expected := x.announced
	started, _ := e.Data.(event.AgentStart)
	x.announced = started.Session
	if starts != (e.Seq == 1) {
		return false
	}
	if starts {
		x.open = append(x.open, e.Session)
		n := len(x.open)
		return e.Session == expected && validID(e.Session) && (n == 1 || start.Parent == x.open[n-2])
	}
	for len(x.open) > 0 && x.open[len(x.open)-1] != e.Session {
		x.open = x.open[:len(x.open)-1]
	}
	return len(x.open) > 0
}

// validID reports whether an ID can be the name of a file.
func validID(id string) bool {
	return id != "" && len(id) <= 128 && strings.Trim(id, "abcdefghijklmnopqrstuvwxyz0123456789-_") == ""
}
