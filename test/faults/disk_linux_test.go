package faults

import (
	"bytes"
	"fmt"
	"path/filepath"
	"testing"

	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/modeltest"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

const unconfined = "[permissions]\npreset = 'danger-full-access'\n"

// onSmallDisk runs later commands with the journal's folder on a disk of their
// own, with so many KiB free. What they leave there is copied back.
func (w *world) onSmallDisk(free int) {
	const script = `small=$1 kept=$2 free=$3; shift 3
		cp -a "$kept/." "$small" && head -c "${free}K" /dev/zero > "$small/room" || exit 99
		cat /dev/zero > "$small/filler" 2> /dev/null; rm "$small/room"
		"$@"; status=$?
		rm -r "$small/filler" "$kept"/* && cp -a "$small/." "$kept" && exit $status`
	journal, kept := filepath.Join(w.home, "journal"), w.t.TempDir()
	w.within = []string{
		testenv.Need(w.t, "bwrap"), "--dev-bind", "/", "/", "--bind", journal, kept, "--size", fmt.Sprint(4 << 20), "--tmpfs", journal,
		"sh", "-c", script, "sh", journal, kept, fmt.Sprint(free),
	}
}

func TestFullDisk(t *testing.T) {
	w := newWorld(t, ht.Setup{Recipe: unconfined, Model: serve(t, func(n int, body []byte) modeltest.Reply {
		if bytes.LastIndex(body, []byte("just-answer")) > bytes.LastIndex(body, []byte(prompt)) {
			return ht.Say("the-answer")
		}
		return modeltest.Reply{Calls: []modeltest.Call{counted(fmt.Sprint("shell", n), "seq 500", false)}}
	})})
	w.turn("just-answer").succeeds()
	w.start("memory", "add", "the first fact").succeeds()
	for _, free := range []int{0, 40, 150} {
		w.onSmallDisk(free)
		ht.Contains(t, w.start("log", "last").succeeds(), "the-answer")
		w.turn("--resume", "last", prompt).fails(1, "journal.db", "free some disk space")
	}
	w.onSmallDisk(0)
	ht.Contains(t, w.start("log", "last").succeeds(), "the-answer")
	w.start("memory", "add", "the second fact").fails(1, "memory.db", "free some disk space")

	w.within = nil
	w.turn("--resume", "last", "just-answer").succeeds()
	ht.Contains(t, w.start("memory", "list").succeeds(), "the first fact")
	if w.audit(); w.File("effects") == "" {
		t.Error("the disk never filled in the middle of a turn")
	}
}

func TestReadOnlyHome(t *testing.T) {
	w := newWorld(t, ht.Setup{Replies: []modeltest.Reply{ht.Say("the-answer"), ht.Say("again")}})
	readOnly := []string{testenv.Need(t, "bwrap"), "--dev-bind", "/", "/", "--ro-bind", w.home, w.home}
	w.within = readOnly
	w.turn("hello").fails(1, w.home, "set BRIDLE_HOME")

	w.within = nil
	w.turn("hello").succeeds()
	w.start("memory", "add", "the first fact").succeeds()

	w.within = readOnly
	w.turn("--resume", "last", "hello").fails(1, w.home, "set BRIDLE_HOME")
	w.start("memory", "add", "the second fact").fails(1, w.home, "set BRIDLE_HOME")
	w.start("sessions", "fork", "last").fails(1, w.home, "set BRIDLE_HOME")
	ht.Contains(t, w.start("log", "last").succeeds(), "the-answer")

	w.within = nil
	w.turn("--resume", "last", "hello").succeeds()
	w.audit()
}
