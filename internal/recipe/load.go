package recipe

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/recipe/tomlfile"
	"github.com/bridle/bridle/internal/rule"
)

// Load merges the defaults, the user's recipe, the named or the workspace's
// recipe, and the flags, in that order, and holds the result to the machine's
// policy and any others. It succeeds with no model set up: see [Model.Ready].
func Load(from Sources) (*Recipe, error) {
	b := newBuilder(newReader(from.Bundles))
	b.reader.noKnowledge = from.NoKnowledge
	if err := b.policies(from); err != nil {
		return nil, err
	}
	if err := b.mergeUser(from.User); err != nil {
		return nil, err
	}
	if err := b.mergeNamedOrWorkspace(from); err != nil {
		return nil, err
	}
	if err := b.flags(from.Flags); err != nil {
		return nil, err
	}
	if err := b.flags(Flags{Allow: from.KeptAllow, Deny: from.KeptDeny}); err != nil {
		return nil, err
	}
	b.recipe.keptRules = len(from.KeptAllow) + len(from.KeptDeny)
	if from.Getenv == nil {
		from.Getenv = os.Getenv
	}
	b.getenv = from.Getenv
	if err := b.finish(); err != nil {
		return nil, err
	}
	if err := b.buildAgents(); err != nil {
		return nil, err
	}
	b.recipe.Bundles = b.reader.used
	return &b.recipe, nil
}

// builder merges layers into a recipe, from the lowest up.
type builder struct {
	recipe Recipe
	reader *reader
	// pins, if set, are the only files that may be read, by name and digest.
	pins map[string]string
	// chain holds the files being merged, each extending the next.
	chain  []*content
	merged map[identity]bool
	// costAt is where a budget in dollars is set, and embeddingsAt where the model for embeddings is.
	costAt, embeddingsAt tomlfile.Place
	// getenv is nil while files are only being read, to pin or to verify them.
	getenv func(string) string
	// parent builds the recipe of which this one is a sub-agent.
	parent *builder
	// policy is set while the files are those of a policy.
	policy *Policy
	// signingKeys holds the signing keys of the policy's files in chain.
	signingKeys []keyList
}

// layer is one file, or one flag.
type layer struct {
	document
	at   tomlfile.Place
	file location
}

func newBuilder(r *reader) *builder {
	return &builder{reader: r, merged: map[identity]bool{}, recipe: defaults()}
}

func defaults() Recipe {
	return Recipe{
		Model:     Model{ContextWindow: 128_000, Retries: 5, StallTimeout: 2 * time.Minute},
		Preset:    rule.WorkspaceWrite,
		Shell:     Shell{Network: NetworkByRules},
		Budget:    Budget{Turn: Limits{Steps: 200, ToolCalls: 1000}},
		Program:   Program{Time: 30 * time.Second, Calls: 20, Memory: 64 << 20},
		Retrieval: Retrieval{IndexLimits: IndexLimits{MaxFileSize: 1 << 20, MaxFiles: 100_000}},
		Context: Context{
			Instructions: true,
			Providers:    Providers{Items: 12, Tokens: 4000, SourceItems: 6, SourceTokens: 2500},
			Window: Window{
				Spill:   Cut{Over: 50_000, Head: 12_000, Tail: 4000},
				Prune:   Cut{Over: 8192, Head: 4096, Tail: 1024},
				Compact: Compact{Auto: true, At: 80, Keep: 16},
			},
		},
	}
}

func (b *builder) mergeUser(path string) error {
	if _, err := os.Lstat(path); path == "" || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return b.mergeNamed(nil, path)
}

func (b *builder) mergeNamedOrWorkspace(from Sources) error {
	switch {
	case from.Named != "":
		return b.mergeNamed(from.FS, from.Named)
	case from.Workspace != "":
		return b.mergeWorkspace(from.Workspace, from.TrustDir)
	}
	return nil
}

func (b *builder) mergeNamed(fsys fs.FS, name string) error {
	file, err := locate(fsys, name)
	if err != nil {
		return err
	}
	return b.mergeTop(file)
}

// mergeTop merges a file that no other file names.
func (b *builder) mergeTop(file location) error {
	c, err := b.read(file, KindRecipe)
	if err != nil {
		return err
	}
	return b.mergeFile(c)
}

// mergeFile merges all of a file, unless an earlier layer has reached it.
func (b *builder) mergeFile(c *content) error {
	if b.merged[c.id] {
		return nil
	}
	l, err := decode(c)
	if err != nil {
		return err
	}
	b.merged[c.id] = true
	b.chain = append(b.chain, c)
	leftOut, err := b.mergeLayer(l, b.policy == nil)
	b.chain = b.chain[:len(b.chain)-1]
	if len(leftOut) > 0 {
		b.warn("%s is a policy, so it can only tighten. Left out: %s.", c.name, strings.Join(leftOut, ", "))
	}
	return err
}

func decode(c *content) (*layer, error) {
	l := &layer{file: c.location}
	file, err := tomlfile.DecodeVersioned(c.name, c.data, formatVersion, &l.document)
	if err != nil {
		return nil, err
	}
	l.at = file.Place
	return l, nil
}

// mergeLayer merges the keys that a layer has, and returns those that it left
// out for want of trust.
func (b *builder) mergeLayer(l *layer, trusted bool) (leftOut []string, err error) {
	for _, s := range b.settings(l) {
		switch at := l.at.Key(strings.Split(s.key, ".")...); {
		case !at.Exists():
		case trusted || s.tightens:
			if err := s.merge(at); err != nil {
				return nil, err
			}
		default:
			leftOut = append(leftOut, s.key)
		}
	}
	return leftOut, nil
}

func (b *builder) extend(l *layer) merge {
	const maxDepth = 16
	return each(l.Extends, func(at tomlfile.Place, name string) error {
		defer b.pushSigningKeys(l)()
		if len(b.chain) >= maxDepth {
			return at.Errorf("recipes extend each other more than %d deep", maxDepth)
		}
		c, err := b.extended(l, at, name)
		if err != nil {
			return err
		}
		if start := slices.IndexFunc(b.chain, func(o *content) bool { return o.id == c.id }); start >= 0 {
			return at.Errorf("recipes extend each other in a cycle: %s -> %s; remove one link", names(b.chain[start:]), c.name)
		}
		return b.mergeFile(c)
	})
}

func names(chain []*content) string {
	list := make([]string, len(chain))
	for i, c := range chain {
		list[i] = c.name
	}
	return strings.Join(list, " -> ")
}

// finish settles what depends on more than one layer.
func (b *builder) finish() error {
	r := &b.recipe
	r.Model.resolve(b.getenv)
	for _, name := range r.Shell.Withheld {
		b.withholdEnv(name, "the token of a credential")
	}
	b.applyPolicies()
	if b.costAt.Exists() && r.Model.Price == nil {
		return b.costAt.Errorf("%q needs the model's price; under [model], add price = { input = 1.25, output = 10.0 } with its dollars per million tokens", b.costAt.Path())
	}
	for _, secret := range r.Model.Variables() {
		b.withholdEnv(secret, "the model's key")
	}
	if err := b.finishRetrieval(); err != nil {
		return err
	}
	return b.addDefaultGuests()
}

// withholdEnv keeps a variable that holds a secret from commands.
func (b *builder) withholdEnv(name, secret string) {
	dropped, kept := splitEnv(b.recipe.Shell.Env, []string{name})
	if len(dropped) > 0 {
		b.recipe.Shell.Env = kept
		b.warn("shell.env: %s is left out, because no command gets %s", name, secret)
	}
}

// splitEnv divides variables' names into those that are in a list and those that are not.
func splitEnv(names, list []string) (in, out []string) {
	for _, name := range names {
		if slices.Contains(list, name) {
			in = append(in, name)
		} else {
			out = append(out, name)
		}
	}
	return in, out
}

func (b *builder) warn(format string, args ...any) {
	b.recipe.Warnings = append(b.recipe.Warnings, fmt.Sprintf(format, args...))
}

func (b *builder) flags(f Flags) error {
	if f.Model != "" {
		b.recipe.Model.Name, b.recipe.Model.Script = f.Model, nil
	}
	errs := []error{
		b.flag("--preset", "permissions.preset", f.Preset),
		b.flag("--confine", "shell.confine", f.Confine),
	}
	for _, text := range f.Allow {
		errs = append(errs, b.rule(text, event.Allow, "--allow"))
	}
	for _, text := range f.Deny {
		errs = append(errs, b.rule(text, event.Deny, "--deny"))
	}
	for _, pair := range f.Budget {
		key, value, _ := strings.Cut(pair, "=")
		value = strings.TrimSpace(value)
		if value == "" {
			return fmt.Errorf("--budget: %q is not KEY=VALUE, such as steps=50 or session.time=1h", pair)
		}
		errs = append(errs, b.flag("--budget", "budget."+strings.TrimSpace(key), value))
	}
	return errors.Join(errs...)
}

func (b *builder) flag(name, key, value string) error {
	if value == "" {
		return nil
	}
	l := &layer{}
	file, err := tomlfile.DecodeFlag(name, key, value, &l.document)
	if err != nil {
		return err
	}
	l.at = file.Place
	_, err = b.mergeLayer(l, true)
	return err
}
