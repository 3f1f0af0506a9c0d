// Package loopguard is a hook that stops a model which makes the same call, or
// the same few calls, over and over.
package loopguard

import (
	"fmt"
	"hash/fnv"
	"slices"
	"strconv"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/guests/sdk"
)

const (
	// longestCycle is the most calls that one round of a loop may have.
	longestCycle = 3
	mostRepeats  = 20
	stateKey     = "calls"
)

type guard struct {
	Repeats int      `json:"repeats"`
	Ignore  []string `json:"ignore"`
}

// New returns the guest. Its config keys are repeats and ignore.
func New(config sdk.Config) (sdk.Guest, error) {
	g := guard{Repeats: 3, Ignore: []string{"job"}}
	if err := config.Decode(&g); err != nil {
		return sdk.Guest{}, err
	}
	if g.Repeats < 2 || g.Repeats > mostRepeats {
		return sdk.Guest{}, fmt.Errorf(`config: "repeats" must be from 2 to %d`, mostRepeats)
	}
	return sdk.Guest{Hooks: sdk.Hooks{abi.PreToolUse: g.judge}, Needs: abi.Grants{State: true}}, nil
}

func (g guard) judge(host sdk.Host, event abi.Hook) (abi.Decision, error) {
	// A script or a guest may repeat a call on purpose. An observed call was counted before it ran.
	if event.Observed || event.Caller != "" || slices.Contains(g.Ignore, event.Tool) {
		return abi.Continue(), nil
	}
	// Each state is journaled, so it is only the turn and a few short digests.
	var state string
	if err := host.GetState(stateKey, &state); err != nil {
		return abi.Decision{}, err
	}
	turn := strconv.Itoa(event.Turn) + ":"
	var calls []string
	if digests, ok := strings.CutPrefix(state, turn); ok {
		calls = strings.Fields(digests)
	}
	calls = append(calls, digest(event))

	switch cycle := g.cycle(calls); {
	case cycle == 1:
		return abi.Block(fmt.Sprintf("you have made this same call %d times in a row. %s", g.Repeats, advice)), nil
	case cycle > 1:
		return abi.Block(fmt.Sprintf("you have made the same %d calls %d times in a row. %s", cycle, g.Repeats, advice)), nil
	}
	calls = calls[max(0, len(calls)-longestCycle*g.Repeats):]
	return abi.Continue(), host.PutState(stateKey, turn+strings.Join(calls, " "))
}

const advice = "Use the results that you have, try something else, or tell the user what is in the way."

// cycle returns the length of the loop of which the last call starts one round
// too many, or 0.
func (g guard) cycle(calls []string) int {
	for length := 1; length <= longestCycle && length*g.Repeats < len(calls); length++ {
		recent := calls[len(calls)-length*g.Repeats-1:]
		if slices.Equal(recent[length:], recent[:len(recent)-length]) {
			return length
		}
	}
	return 0
}

// digest can hash the arguments' bytes because the host made them canonical.
func digest(event abi.Hook) string {
	hash := fnv.New32a()
	hash.Write([]byte(event.Tool))
	hash.Write(event.Args)
	return strconv.FormatUint(uint64(hash.Sum32()), 36)
}
