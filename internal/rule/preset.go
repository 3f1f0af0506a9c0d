package rule

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/text/suggest"
)

// Preset gives the verdict on whatever no rule matches. A greater one permits more.
type Preset int

// The presets. The zero value is none of them, and is judged as ReadOnly.
const (
	ReadOnly Preset = iota + 1
	WorkspaceWrite
	DangerFullAccess
)

// PresetNames are the presets' names, in order.
var PresetNames = []string{"read-only", "workspace-write", "danger-full-access"}

// ParsePreset returns the preset with the given name.
func ParsePreset(name string) (Preset, error) {
	i := slices.Index(PresetNames, name)
	if i < 0 {
		return 0, fmt.Errorf("unknown preset %q%s: the presets are %s",
			name, suggest.Hint(name, PresetNames), strings.Join(PresetNames, ", "))
	}
	return Preset(i + 1), nil
}

func (p Preset) String() string { return PresetNames[max(p, ReadOnly)-1] }
