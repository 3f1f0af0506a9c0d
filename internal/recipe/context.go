package recipe

// Context says what the model is told beside the conversation, and how the
// conversation is kept within its window.
type Context struct {
	// Instructions says that builtin:instructions is loaded without being
	// named, unless Isolated is set. [Recipe.Guests] already reflects both.
	Instructions bool `toml:"instructions"`
	// Isolated drops the context that is merely found, and keeps what the
	// recipe and the application give.
	Isolated  bool      `toml:"isolated"`
	Providers Providers `toml:"providers"`
	Window
}

// Providers bound what is kept of the providers' items each time they are asked.
type Providers struct {
	Items        int `toml:"items"`
	Tokens       int `toml:"tokens"`
	SourceItems  int `toml:"source_items"`
	SourceTokens int `toml:"source_tokens"`
}

func (c *Context) settings(from Context) []setting {
	return []setting{
		{key: "context.instructions", merge: set(&c.Instructions, from.Instructions)},
		{key: "context.isolated", merge: set(&c.Isolated, from.Isolated)},
		{key: "context.providers.items", merge: setPositive(&c.Providers.Items, from.Providers.Items)},
		{key: "context.providers.tokens", merge: setPositive(&c.Providers.Tokens, from.Providers.Tokens)},
		{key: "context.providers.source_items", merge: setPositive(&c.Providers.SourceItems, from.Providers.SourceItems)},
		{key: "context.providers.source_tokens", merge: setPositive(&c.Providers.SourceTokens, from.Providers.SourceTokens)},
		{key: "context.spill.over", merge: setPositive(&c.Spill.Over, from.Spill.Over)},
		{key: "context.spill.head", merge: set(&c.Spill.Head, from.Spill.Head)},
		{key: "context.spill.tail", merge: set(&c.Spill.Tail, from.Spill.Tail)},
		{key: "context.prune.over", merge: setPositive(&c.Prune.Over, from.Prune.Over)},
		{key: "context.prune.head", merge: set(&c.Prune.Head, from.Prune.Head)},
		{key: "context.prune.tail", merge: set(&c.Prune.Tail, from.Prune.Tail)},
		{key: "context.compact.auto", merge: set(&c.Compact.Auto, from.Compact.Auto)},
		{key: "context.compact.at_percent", merge: setPercent(&c.Compact.At, from.Compact.At, 1, 100)},
		{key: "context.compact.keep_percent", merge: setPercent(&c.Compact.Keep, from.Compact.Keep, 0, 50)},
	}
}
