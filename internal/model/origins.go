package model

import "strings"

// Origins say where a model's settings came from, in words that fit an error's advice.
type Origins struct {
	// Address is such as "OPENAI_BASE_URL" or "base_url at harness.toml:3".
	Address string
	// KeyAdvice is such as "check the key in MY_KEY".
	KeyAdvice string
	// Recipe is the file that has, or would take, the table [model].
	Recipe string
	// NamePlace is where a recipe gave the name Name.
	Name, NamePlace string
}

// fill puts the origins in place of the names in braces.
func (o Origins) fill(advice, model string) string {
	name := "the model's name, from --model or /model"
	if model == o.Name {
		name = "the model's name at " + o.NamePlace
	}
	return strings.NewReplacer("{address}", o.Address, "{key}", o.KeyAdvice, "{name}", name, "{table}", o.Table()).Replace(advice)
}

// Table names the table of the model's settings.
func (o Origins) Table() string { return "[model] in " + o.Recipe }
