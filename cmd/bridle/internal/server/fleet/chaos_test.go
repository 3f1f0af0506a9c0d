//go:build fleet && unix

package fleet_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/bridle/bridle/cmd/bridle/internal/server/servertest"
	"github.com/bridle/bridle/cmd/bridle/internal/server/store"
	"github.com/bridle/bridle/host/event"
)

var seed = flag.Uint64("seed", 1, "the order and the victims of the faults")

const callsPerTurn = 3

// client keeps a session busy. It knows only what the servers have acknowledged.
type client struct {
	servertest.Session
	name         string
	servers      []servertest.Client
	acknowledged []string
}

// insist sends a request to each server in turn, until one gives the answer.
func (c *client) insist(status int, says, where, body string, headers ...string) (store.Turn, bool) {
	ctx, cancel := context.WithTimeout(c.T.Context(), 45*time.Second)
	defer cancel()
	for try, tick := len(c.acknowledged), time.Tick(50*time.Millisecond); ; try++ {
		got, text := c.servers[try%len(c.servers)].Try(c.At(where), body, headers...)
		switch {
		case got == status && strings.Contains(text, says):
			return servertest.Decode[store.Turn](c.T, text), true
		case got/100 == 4 || ctx.Err() != nil:
			c.T.Errorf("%s: got %d: %s", c.At(where), got, text)
			return store.Turn{}, false
		}
		<-tick
	}
}

// work keeps one turn queued behind the running one, until ctx ends.
func (c *client) work(ctx context.Context) {
	for ended := 0; ctx.Err() == nil || ended < len(c.acknowledged); {
		if ctx.Err() == nil && len(c.acknowledged) < ended+2 {
			name := fmt.Sprint(c.name, "t", len(c.acknowledged))
			turn, ok := c.insist(http.StatusAccepted, "", "POST /turns", `{"prompt":"do `+name+strings.Repeat(" run", callsPerTurn)+`"}`, "Idempotency-Key", name)
			if !ok {
				return
			}
			c.acknowledged = append(c.acknowledged, turn.ID)
			continue
		}
		turn, ok := c.insist(http.StatusOK, `"ended"`, "GET /turns/"+c.acknowledged[ended]+"?wait=5", "")
		if ended++; !ok {
			return
		} else if turn.Reason != event.Completed {
			c.T.Errorf("a turn ended as %+v", turn)
		}
	}
}

func TestNothingIsLostOrDoneTwice(t *testing.T) {
	s, random := newScripted(t), rand.New(rand.NewPCG(*seed, 0))
	newWorker := func() *process { return s.start("worker", "--lease", "3s", "--sessions", "4") }
	servers := []*process{s.start("serve"), s.start("serve")}
	newWorker()
	newWorker()
	newWorker()
	s.ready()

	calm, stop := context.WithCancel(t.Context())
	var clients []*client
	var working sync.WaitGroup
	t.Cleanup(working.Wait)
	for i := range 8 {
		c := &client{Session: servers[i%2].NewSession("{}"), name: fmt.Sprint("s", i), servers: []servertest.Client{servers[0].Client, servers[1].Client}}
		clients = append(clients, c)
		working.Go(func() { c.work(calm) })
	}

	// victim returns the worker of a session whose command has just started.
	victim := func() (p *process, session string) {
		c := clients[random.IntN(len(clients))]
		begun := func() (n int) {
			for id := range s.starts() {
				if strings.HasPrefix(id, c.name+"t") {
					n++
				}
			}
			return n
		}
		before := begun()
		s.until("a command starts", func() bool {
			p = s.holder(c.ID)
			return p != nil && begun() > before
		})
		return p, c.ID
	}
	replaced := func(p *process, session string) {
		s.until("another worker has the session", func() bool { return !slices.Contains([]*process{nil, p}, s.holder(session)) })
	}
	faults := map[string]func(*process, string){
		"kill": func(p *process, session string) {
			p.signal(syscall.SIGKILL)
			newWorker()
			replaced(p, session)
		},
		"freeze": func(p *process, session string) {
			p.signal(syscall.SIGSTOP)
			replaced(p, session)
			p.signal(syscall.SIGCONT)
		},
		"drain": func(p *process, _ string) {
			p.signal(syscall.SIGTERM)
			newWorker()
			p.drained()
		},
		"restart": func(*process, string) { s.db.Restart() },
		"outage": func(p *process, _ string) {
			before := strings.Count(p.said(), "lease")
			s.db.Stop()
			s.until("a lease is given up", func() bool { return strings.Count(p.said(), "lease") > before })
			s.db.Start()
		},
		"server": func(*process, string) {
			servers[0].signal(syscall.SIGKILL)
			<-servers[0].exited
			s.start("serve", "--listen", strings.TrimPrefix(servers[0].URL, "http://"))
		},
	}
	order := strings.Fields("kill kill freeze freeze drain restart outage server")
	random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
	for _, name := range order {
		p, session := victim()
		t.Log(name, p.pid())
		faults[name](p, session)
		s.ready()
	}
	victim() // the fleet works after the last fault too
	stop()
	working.Wait()
	s.audit(clients)
}

// audit holds the journals against the acknowledgements and the commands' own record.
func (s *scripted) audit(clients []*client) {
	starts, statuses, turns := s.starts(), map[event.Status]int{}, 0
	for _, c := range clients {
		var got, want []string
		for i, id := range c.acknowledged {
			want = append(want, "start "+id)
			for step := range callsPerTurn {
				want = append(want, fmt.Sprintf("%st%d-%d", c.name, i, step+1))
			}
			want = append(want, "completed "+id)
		}
		for _, data := range s.verified(c.Session) {
			switch e := data.(type) {
			case event.TurnStart:
				got = append(got, "start "+e.ID)
			case event.TurnEnd:
				got = append(got, string(e.Reason)+" "+e.ID)
			case event.ToolResult:
				allowed := map[event.Status][]int{event.Ran: {1}, event.NotStarted: {0}, event.OutcomeUnknown: {0, 1}}
				if !slices.Contains(allowed[e.Status], starts[e.ID]) {
					s.t.Errorf("the call %s started %d times, and the journal has %+v", e.ID, starts[e.ID], e)
				}
				got = append(got, e.ID)
				statuses[e.Status]++
				delete(starts, e.ID)
			}
		}
		if turns += len(c.acknowledged); !slices.Equal(got, want) {
			s.t.Errorf("the journal of %s has\n%q\nwant\n%q", c.ID, got, want)
		}
	}
	if len(starts) > 0 {
		s.t.Errorf("calls that no journal knows have started: %v", starts)
	}
	takeovers := s.count(`SELECT count(*) FROM bridle_takeovers`)
	if s.t.Logf("%d turns, %d takeovers, calls: %v", turns, takeovers, statuses); takeovers < 4 || statuses[event.OutcomeUnknown] == 0 {
		s.t.Error("the faults missed the turns")
	}
}
