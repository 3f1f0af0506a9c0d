package guest

import (
	"fmt"
	"time"

	"github.com/bridle/bridle/sandbox"
)

// An allowance bounds one kind of work that the host does for a guest in one
// call. The time limit does not, as it leaves out the wait for the host.
type allowance int

const (
	logBytes     allowance = iota
	fileReads              // files and folders opened
	fileNames              // parts of paths, and entries of folders
	answerBytes            // of every op but tool and http, which the budget bounds
	refusedCalls           // which the journal keeps, with their arguments
	refusedBytes
	proposals
)

var allowances = [...]struct {
	limit string
	most  int
	unit  string // empty for bytes
	// perSecond says that most is for each second of the time limit.
	perSecond bool
}{
	logBytes:     {"log", 1 << 20, "", false},
	fileReads:    {"reads", 1000, "files and folders", true},
	fileNames:    {"reads", 100_000, "names", true},
	answerBytes:  {"reads", 16 << 20, "", true},
	refusedCalls: {"refusals", 100, "calls", false},
	refusedBytes: {"refusals", 1 << 20, "", false},
	proposals:    {"proposals", 20, "memories", false},
}

// spend uses some of an allowance. Once that is overdrawn, it stops the guest.
func (v *visit) spend(kind allowance, n int) error {
	a := allowances[kind]
	if a.perSecond {
		a.most *= max(1, int(v.guest.Limits.Time/time.Second))
	}
	v.spent[kind] += n
	if v.spent[kind] <= a.most {
		return nil
	}
	err := &sandbox.LimitError{Guest: v.guest.Name, Limit: a.limit, Max: fmt.Sprint(a.most, " ", a.unit)}
	if a.unit == "" {
		err.Max = fmt.Sprint(a.most>>20, " MiB")
	}
	v.stop(err)
	return err
}
