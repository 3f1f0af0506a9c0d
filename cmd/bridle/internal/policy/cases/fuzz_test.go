package cases

import (
	"strings"
	"testing"
)

func FuzzParse(f *testing.F) {
	f.Add("[[case]]\nname = 'a'\nallow = ['read']\ntool = 'shell'\nargs = { command = 'ls' }\nexpect = { verdict = 'deny', by = 'read(.env)' }")
	f.Add("[[case]]\nname = 'a'\n[[case.step]]\ntool = 'read'\nexpect = { verdict = 'allow' }")
	f.Add("[[case]]\nname = 'a'\ntool = 'shell'\nobserved = ['a/b']\nexpect = { verdict = 'deny', observed = { 'a/b' = 'deny' } }")
	f.Fuzz(func(t *testing.T, text string) {
		cases, err := Parse("c.toml", []byte(text))
		if err != nil && !strings.HasPrefix(err.Error(), "c.toml") {
			t.Errorf("the error does not name the file: %v", err)
		}
		for _, c := range cases {
			if len(c.Steps) == 0 {
				t.Errorf("a case that tries nothing is accepted: %+v", c)
			}
		}
	})
}
