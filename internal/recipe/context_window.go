package recipe

// Window says how a session is kept within the model's context window.
type Window struct {
	// Spill cuts new results and counts bytes. Prune cuts old ones and counts characters.
	Spill   Cut     `toml:"spill"`
	Prune   Cut     `toml:"prune"`
	Compact Compact `toml:"compact"`
}

// Cut says that a result longer than Over keeps only its Head and Tail.
type Cut struct {
	Over int `toml:"over"`
	Head int `toml:"head"`
	Tail int `toml:"tail"`
}

// Compact says when old messages are pruned and summarised.
type Compact struct {
	// Auto is false if that happens only on request.
	Auto bool `toml:"auto"`
	// At is how full the window may get, and Keep how much of it stays as it
	// is, in percent.
	At   int `toml:"at_percent"`
	Keep int `toml:"keep_percent"`
}
