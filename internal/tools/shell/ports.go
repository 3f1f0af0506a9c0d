package shell

import (
	"errors"
	"fmt"
	"slices"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/rule/cmdline"
	"github.com/bridle/bridle/internal/tools/network"
)

// ports returns those that the call names, each once.
func (a arguments) ports() []uint16 { return slices.Compact(slices.Sorted(slices.Values(a.Ports))) }

// portEffects returns the forwarding that a call asks for. Outside the OS sandbox, there is none to do.
func portEffects(ports *network.Ports, rules *rule.Set, args arguments, c cmdline.Confinement) (effects []abi.Effect, _ error) {
	for _, port := range args.ports() {
		switch {
		case !args.Background:
			return nil, errors.New("ports are forwarded only for a job; add background: true, or leave out ports")
		case port == 0:
			return nil, errors.New("0 is no port; have the job listen on a fixed one, and name that")
		case c != cmdline.Sandboxed && !ports.Off:
			continue
		}
		if err := ports.Check(rules, port); err != nil {
			return nil, err
		}
		effects = append(effects, abi.Effect{Kind: abi.Port, URL: network.Address(port)})
	}
	return effects, nil
}

// forward opens the ports of a job that is about to start, and returns what the model should know of them.
func (c *command) forward() (notes string) {
	onMachine := c.confinement != cmdline.Sandboxed || c.link.Machine
	for _, port := range c.args.ports() {
		if !onMachine && c.link.Loopback == nil {
			return "[No port is forwarded, since the OS sandbox has no localhost of its own here. For a server, " +
				"the user can set network = true under [shell], or you can call again with `unconfined: true`, which asks the user.]"
		}
		outer, err := c.Ports.Forward(c.link, c.rules, port)
		if err != nil {
			notes = lines(notes, fmt.Sprintf("[Port %d is not forwarded: %v.]", port, err))
			continue
		}
		address := network.Address(outer)
		c.addresses = append(c.addresses, address)
		switch {
		case onMachine:
			notes = lines(notes, fmt.Sprintf("[This job is on the machine's own network, so nothing is forwarded. Once it listens, the user can open %s]", address))
		case outer != port:
			notes = lines(notes, fmt.Sprintf("[Port %d of the user's machine is taken, so the user can open this job at %s while commands still use port %[1]d.]", port, address))
		default:
			notes = lines(notes, fmt.Sprintf("[The user can open this job at %s while it runs.]", address))
		}
	}
	return notes
}
