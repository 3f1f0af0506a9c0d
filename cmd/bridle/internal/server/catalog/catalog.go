// Package catalog is what the operator offers: the limits, and each tenant's
// recipes and workspaces. It has one host for each recipe. [Read] reads the
// operator's file, and [Catalog.Choose] gives a session its host and folders.
package catalog

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/internal/agent/erase"
	"github.com/bridle/bridle/internal/base/dirs"
	"github.com/bridle/bridle/internal/workspace"
)

// defaultName names the recipe and the workspace that a client gets by naming none.
const defaultName = "default"

// ErrNotOffered says that a tenant has no recipe or workspace of some name.
var ErrNotOffered = errors.New("there is no")

// Catalog is safe for concurrent use.
type Catalog struct {
	Config
	// Own is the host of the server's own recipe. Like any other, it reads every journal.
	Own *host.Host
	// Eraser has the hosts' journal, memory and folders.
	Eraser   erase.Eraser
	Warnings []string

	own workspace.Workspace
	// hosts are by the path of their recipe, which is empty for the server's own.
	hosts map[string]*host.Host
}

// Open opens the server's own host with opts, whose Discover is its working
// folder, and likewise one for each recipe of the file.
func Open(ctx context.Context, config Config, opts host.Options) (_ *Catalog, err error) {
	c := &Catalog{Config: config, hosts: map[string]*host.Host{}}
	opts.NoPorts = true
	c.own, err = workspace.Find(opts.Discover)
	if err != nil {
		return nil, err
	}
	if err := c.makeHomes(); err != nil {
		return nil, err
	}
	paths := []string{""}
	for _, offer := range c.offers() {
		paths = slices.AppendSeq(paths, maps.Values(offer.Recipes))
	}
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		if path != "" {
			opts.Recipe, opts.Discover, opts.Share = path, "", c.hosts[""] // the operator's own recipe and skills are no tenant's
		}
		h, err := host.Open(ctx, opts)
		if err != nil {
			return nil, errors.Join(err, c.Close())
		}
		c.hosts[path], c.Warnings = h, append(c.Warnings, h.Warnings()...)
		if err := h.Ready(); err != nil && (path != "" || len(paths) == 1) {
			return nil, errors.Join(fmt.Errorf("%s: %w", cmp.Or(path, "the server's recipe"), err), c.Close())
		}
	}
	c.Own = c.hosts[""]
	places, err := dirs.User()
	if opts.DataDir != "" {
		places, err = dirs.Under(opts.DataDir)
	}
	if err == nil {
		c.Eraser, err = erase.Open(ctx, places, opts.Database)
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Catalog) offers() []Offer { return append(slices.Collect(maps.Values(c.Tenants)), c.Operator) }

// Close closes the hosts and the eraser.
func (c *Catalog) Close() error {
	var errs []error
	if c.Eraser.Journal != nil {
		errs = append(errs, c.Eraser.Close())
	}
	for _, h := range c.hosts {
		errs = append(errs, h.Close())
	}
	return errors.Join(errs...)
}

// Offer returns what a tenant can pick from; the operator has no tenant. The
// operator always has the server's own recipe and workspace. A tenant has what the
// file names for it, or else the server's own recipe, and its home.
func (c *Catalog) Offer(tenant string) Offer {
	named := c.Tenants[tenant]
	if tenant == "" {
		named = c.Operator
	}
	offer := Offer{Recipes: map[string]string{}, Workspaces: map[string]string{}, ApproveEscapes: named.ApproveEscapes}
	if tenant == "" || len(named.Recipes) == 0 {
		offer.Recipes[defaultName] = ""
	}
	if tenant == "" {
		offer.Workspaces[defaultName] = c.own.Root
	} else if home := c.home(tenant); home != "" {
		offer.Workspaces[defaultName] = home
	}
	maps.Copy(offer.Recipes, named.Recipes)
	maps.Copy(offer.Workspaces, named.Workspaces)
	return offer
}

// Choice is one recipe and one workspace of a tenant's.
type Choice struct {
	Recipe, Workspace string
	Host              *host.Host
	// Options have the folders, the owner, and what is hidden.
	Options        host.SessionOptions
	ApproveEscapes bool
}

// Choose picks by name. An empty name means the default, or the only one.
func (c *Catalog) Choose(tenant, principal, recipeName, workspaceName string) (Choice, error) {
	offer := c.Offer(tenant)
	if len(offer.Workspaces) == 0 {
		return Choice{}, fmt.Errorf(`%w workspace for %s; ask the operator to name one in the server's --config, or to set "homes" there`, ErrNotOffered, tenant)
	}
	recipeName, noRecipe := pick("recipe", recipeName, offer.Recipes)
	workspaceName, noWorkspace := pick("workspace", workspaceName, offer.Workspaces)
	if err := cmp.Or(noRecipe, noWorkspace); err != nil {
		return Choice{}, err
	}
	recipe, root := offer.Recipes[recipeName], offer.Workspaces[workspaceName]
	if root == c.home(tenant) {
		if err := makeHome(root); err != nil {
			return Choice{}, err
		}
	}
	opts := host.SessionOptions{Workspace: root, Tenant: tenant, Principal: principal, Hidden: c.hidden(offer, recipe)}
	if root == c.own.Root {
		opts.Dir = c.own.Dir
	}
	return Choice{recipeName, workspaceName, c.hosts[recipe], opts, offer.ApproveEscapes}, nil
}

func pick(what, name string, among map[string]string) (string, error) {
	names := slices.Sorted(maps.Keys(among))
	if name == "" && len(names) == 1 {
		return names[0], nil
	}
	name = cmp.Or(name, defaultName)
	if !slices.Contains(names, name) {
		return "", fmt.Errorf("%w %s %.80q; name one of: %s", ErrNotOffered, what, name, strings.Join(names, ", "))
	}
	return name, nil
}

// hidden returns what a session must not reach: the workspaces of others, and
// the operator's files, but for its own recipe, which its host guards.
func (c *Catalog) hidden(own Offer, recipe string) []string {
	paths := []string{c.path, c.own.Root, c.Homes}
	for _, offer := range c.offers() {
		paths = slices.AppendSeq(slices.AppendSeq(paths, maps.Values(offer.Workspaces)), maps.Values(offer.Recipes))
	}
	mine := slices.Collect(maps.Values(own.Workspaces))
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool {
		// No command could run without the top folder, where a service often starts.
		return path == "" || path == recipe || slices.Contains(mine, path) || path == filepath.Dir(path)
	})
}

// makeHomes makes the folder of homes now, since a mount hides only what exists.
func (c *Catalog) makeHomes() (err error) {
	if c.Homes == "" {
		return nil
	}
	if err = os.MkdirAll(c.Homes, 0o700); err == nil {
		c.Homes, err = workspace.Real(c.Homes)
	}
	if err != nil {
		return fmt.Errorf(`make the folder for tenants' homes: %w; name another as "homes" in --config`, err)
	}
	taken := []string{c.own.Root}
	for _, offer := range c.offers() {
		taken = slices.AppendSeq(taken, maps.Values(offer.Workspaces))
	}
	for _, root := range taken {
		if workspace.Within(c.Homes, root) {
			return fmt.Errorf(`the workspace %s could become a tenant's home; move it out of %s, or name another folder as "homes" in --config`, root, c.Homes)
		}
	}
	return nil
}

// home returns the workspace of a tenant for which the file names none, or "".
func (c *Catalog) home(tenant string) string {
	if c.Homes == "" || len(c.Tenants[tenant].Workspaces) > 0 || CheckName("tenant", tenant) != nil {
		return ""
	}
	// Some file systems take Acme, acme and "acme." for one name.
	if tenant != strings.TrimRight(strings.ToLower(tenant), ".") {
		tenant = fmt.Sprintf("%s=%.8x", tenant, sha256.Sum256([]byte(tenant)))
	}
	return filepath.Join(c.Homes, tenant)
}

func makeHome(path string) error {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	target, err := workspace.Real(path)
	if err == nil && target != path {
		return fmt.Errorf("%w workspace: the tenant's home is a link, which could lead to another's files; ask the operator to name the folder in --config", ErrNotOffered)
	}
	return err
}
