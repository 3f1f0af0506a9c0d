package recipe

import "github.com/bridle/bridle/internal/recipe/tomlfile"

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
