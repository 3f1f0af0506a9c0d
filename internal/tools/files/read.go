package files

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/journal/fold"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/text/clip"
	"github.com/bridle/bridle/internal/text/textfile"
)

const (
	maxReadLines = 2000
	maxLineBytes = 2000
	// maxCounted is the largest file that is read to its end only to count its lines.
	maxCounted = 8 << 20
)

const readDescription = "Read a text file, or list a folder. Gives up to 2000 lines, each after its number and a tab " +
	"(which are not part of the file)."

type readArgs struct {
	Path   string `json:"path" minLength:"1"`
	Offset int    `json:"offset,omitempty" minimum:"0" description:"First line, from 1"`
	Limit  int    `json:"limit,omitempty" minimum:"0" description:"Number of lines"`
}

func planRead(rules *rule.Set, args readArgs) (gate.Plan, error) {
	t, err := resolve(rules, textfile.UnescapeName(args.Path))
	if err != nil {
		return gate.Plan{}, err
	}
	p := &page{first: max(args.Offset, 1)}
	p.most = min(cmp.Or(args.Limit, maxReadLines), maxReadLines)
	plan := t.plan(func(ctx context.Context) (string, error) {
		file, dir, err := t.open()
		switch {
		case err != nil:
			return "", err
		case dir != nil:
			defer dir.Close()
			return p.folder(t.entered(), dir)
		}
		defer file.Close()
		return p.file(ctx, file)
	}, abi.Read)
	plan.Seen = func(content string) *event.FileSeen {
		if p.digest == "" {
			return nil
		}
		lines := fold.IntactLines(p.whole, p.String(), content)
		return &event.FileSeen{Path: gate.SeenPath(rules.Workspace, t.Real), SHA256: p.digest, Lines: lines}
	}
	return plan, nil
}

// page is the part of a file or folder that one call shows.
type page struct {
	listing
	first int
	// whole holds the lines of a file that are shown uncut.
	whole []event.LineRange
	// digest is that of the file, if it was read to its end.
	digest string
}

func (p *page) file(ctx context.Context, file *os.File) (string, error) {
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	var source io.Reader = file
	small := info.Size() <= maxCounted
	if small {
		source = io.TeeReader(file, sum)
	}
	text, err := asText(ctx, source, new([sniffed]byte))
	if err != nil {
		return "", err
	}
	check := newUTF8Check()
	lines := bufio.NewReaderSize(io.TeeReader(text, check), int(min(max(info.Size(), 4<<10), 64<<10)))
	ended, err := p.addLines(lines, info.Size())
	if err != nil {
		return "", err
	}
	if ended && small {
		p.digest = hex.EncodeToString(sum.Sum(nil))
	}
	if check.failed(ended) {
		p.note("This file is not valid UTF-8: each \ufffd stands for bytes of another encoding. " +
			"write cannot replace it, and edit can add only ASCII text.")
	}
	return p.String(), nil
}

// addLines fills the page from a file of the given size, and reports whether it
// came to the end of that.
func (p *page) addLines(lines *bufio.Reader, size int64) (ended bool, _ error) {
	for n := 1; ; n++ {
		line, cut, err := nextLine(lines, n >= p.first && !p.full)
		switch {
		case errors.Is(err, io.EOF):
			return true, p.finish("line", n-1)
		case errors.Is(err, errLongLine):
			if p.add(strconv.Itoa(n) + "\t" + line) {
				n++
			}
			p.breakOff(n, size)
			return false, nil
		case err != nil:
			return false, err
		case n < p.first || p.full:
			continue
		}
		added := p.add(strconv.Itoa(n) + "\t" + line)
		if added && !cut {
			p.whole = fold.AppendLines(p.whole, event.LineRange{First: n, Last: n})
		}
		if !added && size > maxCounted {
			p.breakOff(n, size)
			return false, nil
		}
	}
}

// breakOff ends a page before line next, in a file whose lines are not counted.
func (p *page) breakOff(next int, size int64) {
	p.note("Showing lines %d-%d of a file of %d MiB. Go on with offset=%d.", p.first, next-1, size>>20, next)
}

// errLongLine comes with the start of a line whose end is too far to look for.
var errLongLine = errors.New("the line is too long to measure")

const lineCut = " [line cut at %d bytes: it has %s; grep shows the text around a match]"

// nextLine reads a line of any length in constant memory, and returns its
// start if that is wanted. cut says that this is not all of it.
func nextLine(r *bufio.Reader, wanted bool) (line string, cut bool, err error) {
	part, err := r.ReadSlice('\n')
	if len(part) == 0 {
		return "", false, err
	}
	if wanted {
		line = clip.Bytes(string(trimLineEnd(part)), maxLineBytes)
	}
	size := 0
	for errors.Is(err, bufio.ErrBufferFull) {
		size += len(part)
		if wanted && size > maxCounted {
			return line + fmt.Sprintf(lineCut, maxLineBytes, fmt.Sprintf("over %d MiB", maxCounted>>20)), true, errLongLine
		}
		part, err = r.ReadSlice('\n')
	}
	size += len(trimLineEnd(part))
	cut = size > maxLineBytes
	if wanted && cut {
		line += fmt.Sprintf(lineCut, maxLineBytes, strconv.Itoa(size))
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return line, cut, err
}

func (p *page) folder(t target, dir *os.Root) (string, error) {
	entries, err := fs.ReadDir(dir.FS(), ".")
	if err != nil {
		return "", err
	}
	p.note("%s is a folder. It holds:", t)
	n := 0
	for _, entry := range entries {
		if !t.readable(entry.Name()) {
			continue
		}
		name := textfile.EscapeName(entry.Name())
		if entry.IsDir() {
			name += "/"
		}
		n++
		if n >= p.first {
			p.add(name)
		}
	}
	err = p.finish("name", n)
	return p.String(), err
}

// finish says how the page stands in a whole of so many units.
func (p *page) finish(unit string, total int) error {
	switch next := p.first + p.lines; {
	case total == 0:
		p.note("No %ss: it is empty.", unit)
	case p.first > total:
		return fmt.Errorf("offset %d is past the end: it has %s", p.first, count(total, unit))
	case p.full:
		p.note("Showing %ss %d-%d of %d. Go on with offset=%d.", unit, p.first, next-1, total, next)
	}
	return nil
}
