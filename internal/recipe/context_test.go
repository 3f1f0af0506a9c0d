package recipe_test

import "testing"

func TestALimitOfItsOwnGoesByTheSourceAndNotTheName(t *testing.T) {
	r := load(t, files{"harness.toml": `guest = [
		{ source = "builtin:instructions", name = "rules" },
		{ source = "host:instructions" },
		{ source = "host:session-reference" },
	]`}.named())
	r.Guests = withoutGuards(r)
	equal(t, []int{r.Guests[0].ContextBytes, r.Guests[1].ContextBytes, r.Guests[2].ContextBytes}, []int{256 << 10, 0, 0})
}
