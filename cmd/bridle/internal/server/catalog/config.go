package catalog

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/bridle/bridle/internal/base/lazy"
	"github.com/bridle/bridle/internal/base/wholefile"
	"github.com/bridle/bridle/internal/recipe/tomlfile"
)

const (
	version = 1
	// maxFile has room for some tens of thousands of tenants.
	maxFile = 8 << 20
)

// Config is the operator's file.
type Config struct {
	Version int `toml:"version"`
	// Homes is the folder in which a tenant that is given no workspace gets one. If
	// it is empty, such a tenant has none.
	Homes  string `toml:"homes"`
	Limits Limits `toml:"limits"`
	// Operator is for the holder of BRIDLE_TOKEN.
	Operator Offer            `toml:"operator"`
	Tenants  map[string]Offer `toml:"tenant"`

	// path is empty if there is no file.
	path string
}

// Limits bound what clients can ask for. docs/reference/server.md describes them.
type Limits struct {
	Body              tomlfile.Size `toml:"body"`
	RunningTurns      int64         `toml:"running_turns"`
	QueuedTurns       int64         `toml:"queued_turns"`
	Streams           int           `toml:"streams"`
	RequestsPerMinute int           `toml:"requests_per_minute"`
	AnswerTimeout     time.Duration `toml:"answer_timeout"`
	KeepAlive         time.Duration `toml:"keep_alive"`
	Drain             time.Duration `toml:"drain"`
}

// Offer is what one tenant can pick from. Its paths are absolute, and free of links.
type Offer struct {
	Recipes        map[string]string `toml:"recipes"`
	Workspaces     map[string]string `toml:"workspaces"`
	ApproveEscapes bool              `toml:"approve_escapes"`
}

// Read reads the operator's file. With no path, it returns the defaults.
func Read(path string) (Config, error) {
	c := Config{Version: version, Limits: Limits{
		Body: 1 << 20, RunningTurns: 1000, QueuedTurns: 16, Streams: 2000, RequestsPerMinute: 6000,
		AnswerTimeout: 5 * time.Minute, KeepAlive: 15 * time.Second, Drain: 25 * time.Second,
	}}
	if path == "" {
		return c, nil
	}
	data, err := wholefile.Read(path, maxFile)
	if errors.Is(err, wholefile.ErrOverLimit) {
		return c, fmt.Errorf("%s is larger than %d MiB, which is the limit for the operator's file", path, maxFile>>20)
	} else if err != nil {
		return c, err
	}
	file, err := tomlfile.DecodeVersioned(path, data, version, &c)
	if err != nil {
		return c, err
	}
	l := c.Limits
	for key, value := range map[string]int64{
		"body": int64(l.Body), "running_turns": l.RunningTurns, "streams": int64(l.Streams),
		"requests_per_minute": int64(l.RequestsPerMinute), "answer_timeout": int64(l.AnswerTimeout), "keep_alive": int64(l.KeepAlive),
	} {
		if value <= 0 {
			return c, file.Key("limits", key).Errorf("%s must be more than 0; leave it out for the default", key)
		}
	}
	named, err := filepath.Abs(path)
	if err == nil {
		c.path, err = filepath.EvalSymlinks(named)
	}
	if err != nil {
		return c, err
	}
	if c.Homes != "" && !filepath.IsAbs(c.Homes) {
		c.Homes = filepath.Join(filepath.Dir(named), c.Homes)
	}
	return c, c.resolve(file, filepath.Dir(named))
}

// resolve checks the names, and resolves the paths.
func (c Config) resolve(file *tomlfile.File, dir string) error {
	if err := c.Operator.resolve(file.Key("operator"), dir); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(c.Tenants)) {
		if err := CheckName("tenant", name); err != nil {
			return file.Key("tenant", name).Errorf("%w", err)
		}
		if err := c.Tenants[name].resolve(file.Key("tenant", name), dir); err != nil {
			return err
		}
	}
	return c.checkNesting(file)
}

// checkNesting refuses a tenant's workspace inside another tenant's.
func (c Config) checkNesting(file *tomlfile.File) error {
	tenantsOf := map[string][]string{}
	for tenant, offer := range c.Tenants {
		for _, root := range offer.Workspaces {
			tenantsOf[root] = append(tenantsOf[root], tenant)
		}
	}
	for tenant, offer := range c.Tenants {
		for name, root := range offer.Workspaces {
			for dir := root; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
				for _, other := range tenantsOf[filepath.Dir(dir)] {
					if other != tenant {
						return file.Key("tenant", tenant, "workspaces", name).Errorf("%s lies inside a workspace of the tenant %s; move it out", root, other)
					}
				}
			}
		}
	}
	return nil
}

func (o Offer) resolve(at tomlfile.Place, dir string) error {
	for key, paths := range map[string]map[string]string{"recipes": o.Recipes, "workspaces": o.Workspaces} {
		for name, path := range paths {
			if !filepath.IsAbs(path) {
				path = filepath.Join(dir, path)
			}
			info, err := os.Stat(path)
			if err == nil {
				paths[name], err = filepath.EvalSymlinks(path)
			}
			if err == nil {
				err = CheckName(key[:len(key)-1], name)
			}
			if err != nil {
				return at.Key(key, name).Errorf("%w", err)
			} else if info.IsDir() != (key == "workspaces") {
				return at.Key(key, name).Errorf("%s is of the wrong kind: a recipe is a file, and a workspace a folder", path)
			}
		}
	}
	return nil
}

var validName = lazy.Regexp(`^\w[\w.@+-]*$`)

// CheckName says whether a tenant, a principal, a recipe or a workspace can have a name.
func CheckName(what, name string) error {
	const longest = 128
	if !validName().MatchString(name) || len(name) > longest {
		return fmt.Errorf("%.40q cannot be the name of a %s; use up to %d letters, digits and . _ @ + -", name, what, longest)
	}
	return nil
}
