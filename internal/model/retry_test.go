package model

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/bridle/bridle/host/event"
)

// These tests run on synctest's clock, so their waits are exact and take no time.

func busy(header http.Header) transport {
	return func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusTooManyRequests, Header: header, Body: http.NoBody}, nil
	}
}

// waits makes a request, and returns the waits that it announced.
func waits(t *testing.T, m Model) ([]time.Duration, error) {
	t.Helper()
	var all []time.Duration
	var sum time.Duration
	start := time.Now()
	_, err := m.Generate(t.Context(), request(t), Watcher{Retry: func(r event.RequestRetry) error {
		wait := time.Duration(r.WaitMS) * time.Millisecond
		if all, sum = append(all, wait), sum+wait; r.Attempt != len(all) {
			t.Errorf("retry %d has the number %d", len(all), r.Attempt)
		}
		return nil
	}})
	if took := time.Since(start); took < sum || took > sum+time.Duration(len(all))*time.Millisecond {
		t.Errorf("announced waits of %s, but took %s", sum, took)
	}
	return all, err
}

func TestBackoff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got, err := waits(t, inMemory(config{Retries: 70}, busy(nil)))
		wantError(t, err, "after 71 attempts", "429")
		distinct := map[time.Duration]bool{}
		for i, wait := range got {
			distinct[wait] = true
			if wait < 500*time.Millisecond || wait > 10*time.Second || 0 < i && i < 5 && wait <= got[i-1] {
				t.Errorf("wait %d of %v is out of line", i+1, got)
			}
		}
		if len(got) != 70 || len(distinct) < 20 {
			t.Errorf("got %v, want 70 waits with jitter", got)
		}
	})
}

func TestRetryAfter(t *testing.T) {
	const usual = -1
	for _, test := range []struct {
		header http.Header
		want   time.Duration
	}{
		{atOnce, 0},
		{http.Header{"Retry-After": {"30"}}, 30 * time.Second},
		{http.Header{"Retry-After": {"1.5"}}, 1500 * time.Millisecond},
		{http.Header{"Retry-After": {"1"}, "Retry-After-Ms": {"20"}}, 20 * time.Millisecond},
		{http.Header{"Retry-After": {"Sat, 01 Jan 2000 00:00:40 GMT"}}, 40 * time.Second},
		{http.Header{"Retry-After": {"Mon, 01 Jan 2001 00:00:07 GMT"}, "Date": {"Mon, 01 Jan 2001 00:00:00 GMT"}}, 7 * time.Second},
		{http.Header{"Retry-After": {"Fri, 01 Jan 1999 00:00:00 GMT"}}, usual},
		{http.Header{"Retry-After": {"-3"}}, usual},
		{http.Header{"Retry-After": {"NaN"}}, usual},
		{http.Header{"Retry-After": {"soon"}}, usual},
	} {
		synctest.Test(t, func(t *testing.T) {
			got, _ := waits(t, inMemory(config{Retries: 1}, busy(test.header)))
			if len(got) != 1 || got[0] != test.want && (test.want != usual || got[0].Round(time.Second) != time.Second) {
				t.Errorf("%v: waited %v", test.header, got)
			}
		})
	}
	for seconds, want := range map[string]string{"3600": "a wait of 1h0m0s", "1e30": "too long"} {
		synctest.Test(t, func(t *testing.T) {
			got, err := waits(t, inMemory(config{Retries: 5}, busy(http.Header{"Retry-After": {seconds}})))
			if wantError(t, err, want); len(got) > 0 {
				t.Errorf("waited %v", got)
			}
		})
	}
}

func TestCancelEndsTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		start := time.Now()
		_, err := inMemory(config{Retries: 5}, busy(http.Header{"Retry-After": {"60"}})).Generate(ctx, request(t), Watcher{})
		if !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != time.Second {
			t.Errorf("got %v after %s", err, time.Since(start))
		}
	})
}

func TestOnlyAServerThatHasAnsweredIsWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		up := false
		m := inMemory(config{Retries: 5}, func(*http.Request) (*http.Response, error) {
			if up {
				return ok(strings.NewReader(events(hi, stop)))
			}
			return nil, &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
		})
		for _, step := range []struct {
			up      bool
			retries int
		}{{false, 1}, {true, 0}, {false, 5}} {
			up = step.up
			got, err := waits(t, m)
			if len(got) != step.retries {
				t.Errorf("%+v: waited %v", step, got)
			}
			if !up {
				wantError(t, err, "http://model.test/v1 cannot be reached", "server is running")
			}
		}
	})
}

func TestARetryStartsAfresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bodies := []io.Reader{
			io.MultiReader(strings.NewReader(events(hi, piece(0, "a", "ls", "{}"))), iotest.ErrReader(syscall.ECONNRESET)),
			strings.NewReader(events(hi, stop)),
		}
		reply, err := inMemory(config{Retries: 1}, func(*http.Request) (*http.Response, error) {
			body := bodies[0]
			bodies = bodies[1:]
			return ok(body)
		}).Generate(t.Context(), request(t), Watcher{})
		if err != nil || reply.Text != "hi" || len(reply.Calls) > 0 {
			t.Errorf("got %+v, %v", reply, err)
		}
	})
}

// paced is an answer that sends one part in each interval, and then stays open.
type paced struct {
	ctx      context.Context
	interval time.Duration
	parts    []string
}

func (p *paced) Read(buf []byte) (int, error) {
	var due <-chan time.Time
	if len(p.parts) > 0 {
		due = time.After(p.interval)
	}
	select {
	case <-due:
		n := copy(buf, p.parts[0])
		p.parts = p.parts[1:]
		return n, nil
	case <-p.ctx.Done():
		return 0, p.ctx.Err()
	}
}

func TestStalls(t *testing.T) {
	const timeout, alive = 10 * time.Second, ": alive\n\n"
	repeat := func(part string, n int, last ...string) []string {
		return append(strings.Split(strings.Repeat("|"+part, n), "|")[1:], last...)
	}
	for name, test := range map[string]struct {
		interval time.Duration
		parts    []string
		stalls   bool
		took     time.Duration
	}{
		"silence":                     {stalls: true, took: timeout},
		"silence in a reply":          {time.Second, []string{events(hi)}, true, time.Second + timeout},
		"keep-alives without end":     {7 * time.Second, repeat(alive, 100), true, 5 * timeout},
		"empty chunks without end":    {7 * time.Second, repeat(events(deltaChunk(`"content":""`)), 100), true, 5 * timeout},
		"keep-alives, then a reply":   {7 * time.Second, repeat(alive, 5, events(hi, stop, usage)), false, 42*time.Second + closeWait},
		"a slow reply":                {9 * time.Second, repeat(events(hi), 19, events(stop)), false, 180*time.Second + usageWait},
		"open after [DONE]":           {0, []string{events(hi, stop, done)}, false, closeWait},
		"late usage":                  {time.Second, []string{events(hi, stop), events(usage)}, false, 2*time.Second + closeWait},
		"keep-alives after finishing": {700 * time.Millisecond, append([]string{events(hi, stop)}, repeat(alive, 100)...), false, 700*time.Millisecond + usageWait},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start := time.Now()
				_, err := inMemory(config{StallTimeout: timeout}, func(r *http.Request) (*http.Response, error) {
					return ok(&paced{ctx: r.Context(), interval: test.interval, parts: test.parts})
				}).Generate(t.Context(), request(t), Watcher{})
				if (err != nil) != test.stalls || time.Since(start) != test.took {
					t.Errorf("got %v after %s, want it after %s", err, time.Since(start), test.took)
				}
				if test.stalls {
					wantError(t, err, "stalled", "stall_timeout")
				}
			})
		})
	}
}

func TestAStallBeforeTheHeadersIsRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := inMemory(config{Retries: 2}, func(r *http.Request) (*http.Response, error) {
			<-r.Context().Done()
			return nil, r.Context().Err()
		}).Generate(t.Context(), request(t), Watcher{})
		if wantError(t, err, "after 3 attempts", "stalled", "2m0s"); errors.Is(err, context.Canceled) {
			t.Error("a stall passes for a cancellation")
		}
	})
}

func TestASlowWatcherIsNoStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := inMemory(config{}, func(r *http.Request) (*http.Response, error) {
			return ok(&paced{ctx: r.Context(), interval: time.Second, parts: []string{events(hi), events(stop)}})
		}).Generate(t.Context(), request(t), Watcher{Text: func(string) { time.Sleep(time.Hour) }})
		if err != nil {
			t.Error(err)
		}
	})
}
