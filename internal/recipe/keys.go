package recipe

import (
	"encoding/json"
	"time"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/recipe/tomlfile"
	"github.com/bridle/bridle/internal/rule"
)

const formatVersion = 1

// document is what one file can say. To add a key, give it a field here, a row
// in [builder.settings], and a use in a new file under testdata/v1.
type document struct {
	Version int      `toml:"version"`
	Extends []string `toml:"extends"`
	Model   struct {
		Name            string            `toml:"name"`
		BaseURL         string            `toml:"base_url"`
		APIKeyEnv       string            `toml:"api_key_env"`
		API             string            `toml:"api" oneof:"chat responses"`
		ReasoningEffort string            `toml:"reasoning_effort"`
		Headers         map[string]string `toml:"headers"`
		Body            json.RawMessage   `toml:"body"`
		ContextWindow   int               `toml:"context_window"`
		MaxOutputTokens int               `toml:"max_output_tokens"`
		Temperature     *float64          `toml:"temperature"`
		Retries         int               `toml:"retries"`
		StallTimeout    time.Duration     `toml:"stall_timeout"`
		Price           Price             `toml:"price"`
		Script          string            `toml:"script"`
	} `toml:"model"`
	Prompt      Prompt `toml:"prompt"`
	Permissions struct {
		Preset string   `toml:"preset"`
		Allow  []string `toml:"allow"`
		Ask    []string `toml:"ask"`
		Deny   []string `toml:"deny"`
	} `toml:"permissions"`
	Shell   shellTable  `toml:"shell"`
	Budget  budgetTable `toml:"budget"`
	Context struct {
		Context
		SkillDirs []string `toml:"skill_dirs"`
	} `toml:"context"`
	Memory    memoryTable      `toml:"memory"`
	Retrieval Retrieval        `toml:"retrieval"`
	Guests    []guestTable     `toml:"guest"`
	Program   Program          `toml:"program"`
	Servers   []serverTable    `toml:"mcp"`
	Agents    []agentTable     `toml:"agent" elsewhere:"the agent's recipe"`
	Knowledge []knowledgeTable `toml:"knowledge"`
	Policy    policyTable      `toml:"policy"`
}

// settings lists the keys in the order in which they are merged.
func (b *builder) settings(l *layer) []setting {
	r, d := &b.recipe, &l.document
	preset, presetErr := rule.ParsePreset(d.Permissions.Preset)
	settings := []setting{
		{key: "extends", merge: b.extend(l)},

		{key: "model.name", merge: b.modelName(d.Model.Name)},
		{key: "model.script", merge: b.script(l)},
		{key: "model.base_url", merge: b.baseURL(d.Model.BaseURL)},
		{key: "model.api_key_env", merge: b.apiKeyEnv(d.Model.APIKeyEnv)},
		{key: "model.api", merge: set(&r.Model.API, d.Model.API)},
		{key: "model.reasoning_effort", merge: b.reasoningEffort(d.Model.ReasoningEffort)},
		{key: "model.headers", merge: b.modelHeaders(d.Model.Headers)},
		{key: "model.body", merge: b.modelBody(d.Model.Body)},
		{key: "model.context_window", merge: setPositive(&r.Model.ContextWindow, d.Model.ContextWindow)},
		{key: "model.max_output_tokens", merge: setPositive(&r.Model.MaxOutputTokens, d.Model.MaxOutputTokens)},
		{key: "model.temperature", merge: set(&r.Model.Temperature, d.Model.Temperature)},
		{key: "model.retries", merge: set(&r.Model.Retries, d.Model.Retries)},
		{key: "model.stall_timeout", merge: setPositive(&r.Model.StallTimeout, d.Model.StallTimeout)},
		{key: "model.price", merge: b.price(d.Model.Price)},

		{key: "prompt.role", merge: set(&r.Prompt.Role, d.Prompt.Role)},
		{key: "prompt.guidelines", merge: set(&r.Prompt.Guidelines, d.Prompt.Guidelines)},
		{key: "prompt.response_style", merge: set(&r.Prompt.ResponseStyle, d.Prompt.ResponseStyle)},
		{key: "prompt.output_language", merge: set(&r.Prompt.OutputLanguage, d.Prompt.OutputLanguage)},
		{key: "prompt.system", merge: set(&r.Prompt.System, d.Prompt.System)},

		// A misspelt preset is reported, not left out: it may have meant to tighten.
		{key: "permissions.preset", merge: setParsed(&r.Preset, preset, presetErr), tightens: presetErr != nil || preset <= r.Preset},
		{key: "permissions.allow", merge: b.rules(d.Permissions.Allow, event.Allow)},
		{key: "permissions.ask", merge: b.rules(d.Permissions.Ask, event.Ask), tightens: true},
		{key: "permissions.deny", merge: b.rules(d.Permissions.Deny, event.Deny), tightens: true},

		{key: "context.skill_dirs", merge: b.skillDirs(l)},
		{key: "program.time", merge: setPositive(&r.Program.Time, d.Program.Time)},
		{key: "program.tool_calls", merge: setPositive(&r.Program.Calls, d.Program.Calls)},
		{key: "program.memory", merge: setPositive(&r.Program.Memory, d.Program.Memory)},
		{key: "guest", merge: b.guests(l)},
		{key: "mcp", merge: b.servers(l)},
		{key: "knowledge", merge: each(l.Knowledge, func(at tomlfile.Place, t knowledgeTable) error { return b.mergeKnowledge(l, at, t) })},
		{key: "agent", merge: b.agents(l)},
	}
	settings = append(settings, b.shellSettings(d.Shell)...)
	settings = append(settings, r.Context.settings(d.Context.Context)...)
	settings = append(settings, b.memorySettings(d.Memory)...)
	settings = append(settings, b.retrievalSettings(d.Retrieval)...)
	settings = append(settings, b.limits("budget.", &r.Budget.Turn, d.Budget.Limits)...)
	settings = append(settings, b.limits("budget.session.", &r.Budget.Session, d.Budget.Session)...)
	if b.policy != nil {
		return b.policySettings(l, settings)
	}
	return append(settings, setting{key: "policy", merge: func(at tomlfile.Place) error {
		return at.Errorf("%w; name this file with --policy, or install it as %s", errNotPolicy, machinePolicy())
	}})
}

// setting is what one key does to the recipe, if the layer has that key.
type setting struct {
	key   string
	merge merge
	// tightens says that this value cannot loosen the recipe as it stands, so
	// that an untrusted file may set it.
	tightens bool
}

// merge applies a key to the recipe. at is where the key stands, for errors.
type merge func(at tomlfile.Place) error

type number interface{ ~int | ~int64 | ~float64 }

// limit is a positive number that an untrusted file may lower.
func limit[T number](key string, to *T, value T) setting {
	return setting{key: key, merge: setPositive(to, value), tightens: *to == 0 || value <= *to}
}

func set[T any](to *T, value T) merge { return setParsed(to, value, nil) }

func setParsed[T any](to *T, value T, err error) merge {
	return func(at tomlfile.Place) error {
		if err != nil {
			return at.Errorf("%w", err)
		}
		*to = value
		return nil
	}
}

// setPositive refuses 0, which some take for "nothing" and some for "no limit".
func setPositive[T number](to *T, value T) merge {
	return func(at tomlfile.Place) error {
		if value == 0 {
			return at.Errorf("%q cannot be 0; leave it out for the default, or give a large value for no limit", at.Path())
		}
		*to = value
		return nil
	}
}

// savePlace is m, and also saves the place of the key.
func savePlace(place *tomlfile.Place, m merge) merge {
	return func(at tomlfile.Place) error {
		*place = at
		return m(at)
	}
}

// setList keeps an empty list apart from none.
func setList(to *[]string, items []string, check func(tomlfile.Place, string) error) merge {
	return func(at tomlfile.Place) error {
		*to = append([]string{}, items...)
		return each(items, check)(at)
	}
}

func setPercent(to *int, value, least, most int) merge {
	return func(at tomlfile.Place) error {
		if value < least || value > most {
			return at.Errorf("%q is a percentage of the window; give one from %d to %d", at.Path(), least, most)
		}
		*to = value
		return nil
	}
}

// each merges a list, item by item.
func each[T any](items []T, mergeItem func(at tomlfile.Place, item T) error) merge {
	return func(list tomlfile.Place) error {
		for i, item := range items {
			if err := mergeItem(list.Index(i), item); err != nil {
				return err
			}
		}
		return nil
	}
}

// mergeKeys merges those of some settings that a table has.
func mergeKeys(table tomlfile.Place, settings ...setting) error {
	for _, s := range settings {
		if at := table.Key(s.key); at.Exists() {
			if err := s.merge(at); err != nil {
				return err
			}
		}
	}
	return nil
}
