package cmdline

import (
	"slices"
	"strings"
)

// options are the options that a command was given, by their spelling, with
// the value of each that takes one.
type options map[string]word

// get returns the value of the first of the spellings that was given.
func (o options) get(spellings string) (word, bool) {
	for name := range strings.FieldsSeq(spellings) {
		if value, ok := o[name]; ok {
			return value, true
		}
	}
	return word{}, false
}

func (o options) has(spellings string) bool {
	_, ok := o.get(spellings)
	return ok
}

// leadingOptions splits args, as getopt does, at the first that is no option.
// valued lists the options that take a value; one that ends in ? takes it only
// in the same word.
func leadingOptions(args []word, valued string) (options, []word) {
	found := options{}
	for len(args) > 0 && strings.HasPrefix(args[0].text, "-") {
		if args[0].text == "--" {
			return found, args[1:]
		}
		args = found.take(args, valued)
	}
	return found, args
}

// allOptions is [leadingOptions] for a program that takes options anywhere.
func allOptions(args []word, valued string) (found options, operands []word) {
	found = options{}
	for len(args) > 0 {
		switch {
		case args[0].text == "--":
			return found, append(operands, args[1:]...)
		case strings.HasPrefix(args[0].text, "-"):
			args = found.take(args, valued)
		default:
			operands, args = append(operands, args[0]), args[1:]
		}
	}
	return found, operands
}

// take records the options in the first word, and returns the words after
// them and their value.
func (o options) take(args []word, valued string) []word {
	arg, rest := args[0], args[1:]
	part := func(text string) word {
		if arg.unknown {
			return unknown(text)
		}
		return known(text)
	}
	next := func(name string) []word {
		if len(rest) == 0 {
			return nil
		}
		o[name] = rest[0]
		return rest[1:]
	}
	if strings.HasPrefix(arg.text, "--") {
		name, value, attached := strings.Cut(arg.text, "=")
		if !attached && among(name, valued) {
			return next(name)
		}
		o[name] = part(value)
		return rest
	}
	for i := 1; i < len(arg.text); i++ {
		name, value := "-"+arg.text[i:i+1], arg.text[i+1:]
		switch {
		case among(name, valued) && value == "":
			return next(name)
		case among(name, valued), among(name+"?", valued):
			o[name] = part(value)
			return rest
		}
		o[name] = word{}
	}
	return rest
}

// among reports whether name is one of the words in list.
func among(name, list string) bool {
	return strings.Contains(list, name) && slices.Contains(strings.Fields(list), name)
}
