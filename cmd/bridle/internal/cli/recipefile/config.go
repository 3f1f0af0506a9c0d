package recipefile

import (
	"encoding/json"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/internal/base/lazy"
)

// Config is a guest's config table.
type Config struct {
	// JSON is the table as the guest gets it, and pairs as a recipe spells it.
	JSON  json.RawMessage
	pairs []string
}

var bareKey = lazy.Regexp(`^[\w-]+(\.[\w-]+)*$`)

// ParseConfig reads the values of --set, each KEY=VALUE. A value that is not TOML
// is a string.
func ParseConfig(flags []string) (Config, error) {
	const usage = `--set takes KEY=VALUE, each key once, as in: --set limit=3 --set 'paths=["a", "b"]'`
	var c Config
	for _, flag := range flags {
		key, value, ok := strings.Cut(flag, "=")
		key = strings.TrimSpace(key)
		if !ok || key == "" {
			return Config{}, exit.Usagef(usage)
		}
		if !bareKey().MatchString(key) {
			key = quote(key)
		}
		if trimmed := strings.TrimSpace(value); isValue(trimmed) {
			value = trimmed
		} else {
			value = quote(value)
		}
		c.pairs = append(c.pairs, key+" = "+value)
	}
	var entry struct{ Config map[string]any }
	_, err := toml.Decode("config = "+inlineTable(c.pairs), &entry)
	if err == nil {
		c.JSON, err = json.Marshal(entry.Config)
	}
	if err != nil {
		return Config{}, exit.Usagef(usage)
	}
	return c, nil
}

// isValue reports whether text is one TOML value, with no comment after it, that
// a guest can be given: JSON has no inf and no nan.
func isValue(text string) bool {
	var decoded map[string]any
	if _, err := toml.Decode("listed = ["+text+"]\nalone = "+text, &decoded); err != nil {
		return false
	}
	_, err := json.Marshal(decoded)
	return err == nil
}
