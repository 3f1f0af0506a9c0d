package mcp

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/loop/feature"
	"github.com/bridle/bridle/internal/recipe"
)

// Servers are a session's servers. It is safe for concurrent use.
type Servers struct {
	Recipe  *recipe.Recipe
	Options Options

	mu sync.Mutex
	// running is replaced, never changed, so that a turn can keep it.
	running []*Server
	// unlisted are those that are being added, or that have been removed.
	unlisted []*Server
}

// Feature offers each turn the tools that the servers have as it begins. It waits
// for the servers to start.
func (all *Servers) Feature() feature.Feature {
	return feature.Feature{Start: all.StartAll, OnTighten: all.tighten, Close: all.close, ForTurn: func(ctx context.Context) (f feature.Feature) {
		for _, server := range all.list() {
			tools, warnings := server.Tools(ctx)
			f.Tools = append(f.Tools, tools...)
			for _, text := range warnings {
				f.Warnings = append(f.Warnings, event.Notice{Source: "mcp:" + server.Name(), Text: text})
			}
		}
		return f
	}}
}

// Await waits for the servers that a turn would otherwise lack. Meanwhile, the session's
// approvers can be asked about their connections.
func (all *Servers) Await(ctx context.Context) {
	var waiting sync.WaitGroup
	for _, server := range all.list() {
		waiting.Go(func() { server.Await(ctx) })
	}
	waiting.Wait()
}

func (all *Servers) tighten() {
	all.mu.Lock()
	servers := slices.Concat(all.running, all.unlisted)
	all.mu.Unlock()
	var stopping sync.WaitGroup
	for _, server := range servers {
		stopping.Go(server.Tighten)
	}
	stopping.Wait()
}

// unlist keeps a server that offers no tools within reach of tighten, until it is closed. The caller holds mu.
func (all *Servers) unlist(server *Server) {
	closed := func(other *Server) bool { return other.life.Err() != nil }
	all.unlisted = append(slices.DeleteFunc(all.unlisted, closed), server)
}

// StartAll starts the recipe's servers, which connect in the background.
func (all *Servers) StartAll(context.Context) error {
	for _, spec := range all.Recipe.Servers {
		server, err := all.start(spec)
		if err == nil {
			err = all.keep(server)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", spec.Origin, err)
		}
	}
	return nil
}

// Add starts one more server, and waits until it is ready. If it fails, nothing is left running.
func (all *Servers) Add(ctx context.Context, spec recipe.Server) error {
	if all.Has(spec.Name) {
		return nameTaken(spec.Name)
	}
	server, err := all.start(spec)
	if err != nil {
		return err
	}
	all.mu.Lock()
	all.unlist(server)
	all.mu.Unlock()
	if err := server.Started(ctx); err != nil {
		return errors.Join(err, server.Close())
	}
	return all.keep(server)
}

// Remove takes a server from the list, for the caller to close.
func (all *Servers) Remove(name string) (*Server, error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	i := slices.IndexFunc(all.running, named(name))
	if i < 0 {
		return nil, fmt.Errorf("there is no MCP server %q", name)
	}
	server := all.running[i]
	all.running = slices.Concat(all.running[:i], all.running[i+1:])
	all.unlist(server)
	return server, nil
}

// Has reports whether there is a server of that name.
func (all *Servers) Has(name string) bool { return slices.ContainsFunc(all.list(), named(name)) }

// Any reports whether there are servers.
func (all *Servers) Any() bool { return len(all.list()) > 0 }

// start is the only way to start a server, be it a recipe's or an application's.
func (all *Servers) start(spec recipe.Server) (*Server, error) {
	if err := spec.Check(); err != nil {
		return nil, err
	}
	if err := all.Recipe.Policies.PermitServer(spec, os.Getenv); err != nil {
		return nil, err
	}
	return Start(spec, all.Options), nil
}

// keep adds a server to the list, or closes it if its name is taken.
func (all *Servers) keep(server *Server) error {
	all.mu.Lock()
	taken := slices.ContainsFunc(all.running, named(server.Name()))
	if !taken {
		all.running = append(slices.Clip(all.running), server)
		all.unlisted = slices.DeleteFunc(all.unlisted, func(other *Server) bool { return other == server })
	}
	all.mu.Unlock()
	if taken {
		return errors.Join(nameTaken(server.Name()), server.Close())
	}
	return nil
}

func (all *Servers) list() []*Server {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.running
}

func (all *Servers) close() error {
	servers := all.list()
	errs := make([]error, len(servers))
	var closing sync.WaitGroup
	for i, server := range servers {
		closing.Go(func() { errs[i] = server.Close() })
	}
	closing.Wait()
	return errors.Join(errs...)
}

func named(name string) func(*Server) bool {
	return func(server *Server) bool { return server.Name() == name }
}

func nameTaken(name string) error {
	return fmt.Errorf("there is already an MCP server %q; remove it or choose another name", name)
}

// Specs describes the servers that the session has now.
func (all *Servers) Specs() (specs []recipe.Server) {
	for _, server := range all.list() {
		specs = append(specs, server.spec)
	}
	return specs
}
