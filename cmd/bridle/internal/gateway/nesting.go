package gateway

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/tools/mcp"
)

// maxNesting ends a chain of gateways whose set-ups all differ.
const maxNesting = 4

// Enter marks the process, for the servers that it starts, as the gateway of a
// set-up: the paths that decide its recipe. It fails if the process already runs
// under that gateway, which would go on starting itself for ever.
func Enter(setup ...string) error {
	sum := sha256.Sum256([]byte(strings.Join(setup, "\x00")))
	own := fmt.Sprintf("%x", sum[:6])
	above := strings.Fields(os.Getenv(mcp.GatewaysVariable))
	switch {
	case slices.Contains(above, own):
		return errors.New("this gateway is an [[mcp]] server of its own recipe; remove that entry, or give it another --recipe")
	case len(above) >= maxNesting:
		return fmt.Errorf("gateways are nested more than %d deep; list their servers in one recipe", maxNesting)
	}
	return os.Setenv(mcp.GatewaysVariable, strings.Join(append(above, own), " "))
}
