package sqlite

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
)

// Advise adds what to do to the errors that people meet.
func Advise(err error) error {
	switch {
	case Full(err):
		return fmt.Errorf("%w; free some disk space, then try again", err)
	case Damaged(err):
		return fmt.Errorf("%w; restore it from a backup, or move it away to start a new one", err)
	case errors.Is(err, fs.ErrPermission) || says(err, "read-only", "readonly", "unable to open database"):
		return fmt.Errorf("%w; set BRIDLE_HOME to a folder that you can write to", err)
	}
	return err
}

// Full reports whether an error says that the disk has no room.
func Full(err error) bool {
	const noRoomForIndex = "(4874)" // SQLITE_IOERR_SHMSIZE, which a full disk gives as a file with a log is opened
	return says(err, "disk is full", "no space left", "quota exceeded", noRoomForIndex)
}

// Damaged reports whether an error says that the file is no sound database.
func Damaged(err error) bool { return says(err, "not a database", "malformed") }

// says goes by the text, since the error may be SQLite's or the system's.
func says(err error, phrases ...string) bool {
	text := strings.ToLower(err.Error())
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}
