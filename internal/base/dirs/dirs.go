// Package dirs says where Bridle keeps its files.
package dirs

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
)

// Dirs are absolute paths. None of them need exist.
type Dirs struct {
	// Recipe is the user's own recipe.
	Recipe  string
	Journal string
	Trust   string
	// Checkpoints holds what undo needs of each workspace.
	Checkpoints string
	// Cache holds what can be made or fetched again, such as compiled guests and bundles.
	Cache string
}

// User returns the user's places: under BRIDLE_HOME if that is set, and else
// where XDG says.
func User() (Dirs, error) {
	if home := os.Getenv("BRIDLE_HOME"); home != "" {
		return Under(home)
	}
	return XDG()
}

// Under puts everything in one folder.
func Under(folder string) (Dirs, error) {
	folder, err := filepath.Abs(folder)
	return at(folder, folder, filepath.Join(folder, "cache")), err
}

// XDG returns the places that apply without BRIDLE_HOME.
func XDG() (Dirs, error) {
	config := base("XDG_CONFIG_HOME", "APPDATA", ".config")
	data := base("XDG_DATA_HOME", "LOCALAPPDATA", ".local/share")
	cache := base("XDG_CACHE_HOME", "LOCALAPPDATA", ".cache")
	if config == "" || data == "" || cache == "" {
		return Dirs{}, errors.New("there is no home folder for Bridle's files: set HOME or BRIDLE_HOME")
	}
	if cache == data {
		cache = filepath.Join(cache, "cache")
	}
	return at(config, data, cache), nil
}

func at(config, data, cache string) Dirs {
	return Dirs{filepath.Join(config, "harness.toml"), filepath.Join(data, "journal"), filepath.Join(data, "trust"), filepath.Join(data, "checkpoints"), cache}
}

func base(xdg, windows, inHome string) string {
	dir := os.Getenv(xdg)
	if !filepath.IsAbs(dir) && runtime.GOOS == "windows" {
		dir = os.Getenv(windows)
	}
	if !filepath.IsAbs(dir) {
		home, err := os.UserHomeDir()
		if err != nil {
			return ""
		}
		dir = filepath.Join(home, inHome)
	}
	return filepath.Join(dir, "bridle")
}

// Commands returns the folder of the caches that confined commands and MCP servers have. It need not exist.
func (d Dirs) Commands() string { return filepath.Join(d.Cache, "commands") }

// Session returns the folder of what one session keeps outside the journal, such
// as its /tmp. It need not exist.
func (d Dirs) Session(id string) string { return filepath.Join(d.Cache, "sessions", id) }
