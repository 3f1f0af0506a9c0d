package agent

import (
	"os"
	"slices"

	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/tools/network"
)

func (s *Session) newPorts() *network.Ports {
	// A sub-agent's ports are shown with its parent's.
	if s.parent != nil {
		return s.parent.Ports
	}
	return &network.Ports{Off: s.runtime.opts.NoPorts || s.opts.Tenant != "", Services: s.services}
}

// services lists what the session and its sub-agents connect to, or send a secret to.
func (s *Session) services() (all []network.Service) {
	add := func(name string, addresses ...string) {
		for _, address := range addresses {
			all = append(all, network.Service{Name: name, Address: address})
		}
	}
	add("a service that Bridle uses", s.runtime.opts.Services...)
	servers := s.Servers.Specs()
	for a := range s.agent.All {
		r := a.Recipe
		add("a model", r.Model.BaseURL, r.Retrieval.Embeddings.BaseURL)
		servers = slices.Concat(servers, r.Servers)
		for _, c := range r.Shell.Credentials {
			add("a credential's host", c.Host)
		}
		for _, g := range r.Guests {
			add("a host that a guest is granted", g.Grants.HTTP...)
			for _, c := range g.Credentials {
				add("a credential's host", c.Host)
			}
		}
	}
	for _, server := range servers {
		address, _ := recipe.Expand(server.URL, os.Getenv) // a server that lacks a variable does not start
		add("an MCP server", address)
	}
	return all
}
