package host_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
)

func TestClosingAHostWaitsForASessionThatIsClosing(t *testing.T) {
	var ending, release chan struct{}
	w := ht.Prepare(t, ht.Setup{Recipe: ht.Guest("last"), Components: map[string]host.Component{
		"last": ht.On(abi.SessionEnd, func(context.Context, abi.Hook) (abi.Decision, error) {
			close(ending)
			<-release
			return abi.Decision{}, context.DeadlineExceeded // which the journal notes
		}),
	}})
	var s *host.Session
	synctest.Test(t, func(t *testing.T) {
		ending, release = make(chan struct{}), make(chan struct{})
		h, err := host.Open(t.Context(), w.Options)
		if err == nil {
			s, err = h.NewSession(t.Context(), host.SessionOptions{Workspace: w.Workspace})
		}
		if err != nil {
			t.Fatal(err)
		}
		closed := make(chan error, 2)
		go func() { closed <- s.Close() }()
		<-ending
		go func() { closed <- h.Close() }()
		synctest.Wait()
		if len(closed) > 0 {
			t.Error("the host closed before its session had")
		}
		close(release)
		for range 2 {
			if err := <-closed; err != nil {
				t.Error(err)
			}
		}
	})
	w.Reopen()
	ht.Contains(t, w.Journal(s), "deadline exceeded")
}
