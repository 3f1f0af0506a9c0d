package history

import (
	"testing"
	"time"
)

// Sessions are read in the order of their IDs, which are random.
func TestExamplesAreInTheOrderOfTime(t *testing.T) {
	all := Groups{}
	for _, e := range []Example{{What: "later", Time: time.Unix(2, 0)}, {What: "earlier", Time: time.Unix(1, 0)}} {
		session := Groups{}
		session.Add(Cause{}, e)
		all.Merge(session)
	}
	if got := all.Sorted()[0].Examples; len(got) != 2 || got[0].What != "earlier" {
		t.Errorf("the examples are %v", got)
	}
}
