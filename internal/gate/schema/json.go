package schema

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// maxDepth bounds the nesting of arguments and schemas.
const maxDepth = 64

var errTooDeep = fmt.Errorf("they are nested too deeply (over %d levels)", maxDepth)

// parse reads one JSON value. It keeps numbers as they are written, except
// that 2.0 becomes 2, and refuses an object whose keys differ only in case.
func parse(raw []byte) (any, error) {
	if !json.Valid(raw) {
		// The library takes what is nested very deeply for invalid.
		if nesting(raw) > maxDepth {
			return nil, errTooDeep
		}
		return nil, fmt.Errorf("they are not valid JSON: %w", json.Unmarshal(raw, new(struct{})))
	}
	dec := json.NewDecoder(bytes.NewReader(raw))
	dec.UseNumber()
	return parseValue(dec, 0)
}

func parseValue(dec *json.Decoder, depth int) (any, error) {
	if depth > maxDepth {
		return nil, errTooDeep
	}
	token, err := dec.Token()
	switch token {
	case json.Delim('{'):
		return parseObject(dec, depth)
	case json.Delim('['):
		list := []any{}
		for dec.More() {
			item, err := parseValue(dec, depth+1)
			if err != nil {
				return nil, err
			}
			list = append(list, item)
		}
		_, err = dec.Token()
		return list, err
	}
	if number, ok := token.(json.Number); ok {
		f, err := number.Float64()
		if err != nil {
			return nil, fmt.Errorf("the number %.20s is too large", number)
		}
		if f == math.Trunc(f) && math.Abs(f) < 1<<53 {
			return json.Number(strconv.FormatInt(int64(f), 10)), nil
		}
	}
	return token, err
}

func parseObject(dec *json.Decoder, depth int) (any, error) {
	object, seen := map[string]any{}, map[string]bool{}
	for dec.More() {
		token, err := dec.Token()
		if err != nil {
			return nil, err
		}
		key, _ := token.(string)
		if seen[fold(key)] {
			return nil, fmt.Errorf("the key %.80q appears twice", key)
		}
		seen[fold(key)] = true
		object[key], err = parseValue(dec, depth+1)
		if err != nil {
			return nil, err
		}
	}
	_, err := dec.Token()
	return object, err
}

// fold gives one spelling to keys that a lenient decoder takes for the same.
func fold(key string) string { return strings.ToLower(strings.ToUpper(key)) }

// nesting returns how deeply JSON is nested, up to its first fault.
func nesting(raw []byte) (deepest int) {
	dec := json.NewDecoder(bytes.NewReader(raw))
	dec.UseNumber()
	for depth := 0; ; deepest = max(deepest, depth) {
		token, err := dec.Token()
		switch {
		case err != nil:
			return deepest
		case token == json.Delim('{'), token == json.Delim('['):
			depth++
		case token == json.Delim('}'), token == json.Delim(']'):
			depth--
		}
	}
}
