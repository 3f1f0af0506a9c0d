package server_test

import (
	"bufio"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bridle/bridle/cmd/bridle/internal/server/api"
	"github.com/bridle/bridle/cmd/bridle/internal/server/runner"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
)

func TestAQuietStreamIsKeptAliveUntilItsTokenIsRevoked(t *testing.T) {
	site := onSQLite(t)(ht.Setup{}, "limits.keep_alive = '5ms'")
	s := site.as("a", "dev").NewSession("{}")
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, s.URL+"/v1/sessions/"+s.ID+"/events", nil)
	site.check(err)
	request.Header.Set("Authorization", "Bearer "+s.Token)
	response, err := http.DefaultClient.Do(request)
	site.check(err)
	defer response.Body.Close()
	lines := bufio.NewReader(response.Body)
	for comments := 0; comments < 2; {
		line, err := lines.ReadString('\n')
		if site.check(err); line == ": keep-alive\n" {
			comments++
		}
	}
	site.check(site.store.Revoke(t.Context(), strings.Split(s.Token, "_")[1]))
	_, err = io.Copy(io.Discard, lines) // it returns only if the server ends the stream
	site.check(err)
}

// stalledClient takes what a connection's buffers would, and then nothing until the test lets it go.
type stalledClient struct {
	http.ResponseWriter
	room    int
	stalled func()
	gone    <-chan struct{}
}

func (c *stalledClient) Write(data []byte) (int, error) {
	c.room -= len(data)
	if c.room >= 0 {
		return len(data), nil
	}
	c.stalled()
	<-c.gone
	return 0, io.ErrClosedPipe
}

func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // which empties the pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestStreamsThatReadNothingTakeLittleMemory(t *testing.T) {
	const streams, most = 100, 40 << 20
	onBoth(t, func(t *testing.T, start starter) {
		site := start(ht.Setup{}, "")
		s := site.NewSession("{}")
		for range 30 {
			s.Must(200, s.At("POST /commands"), `{"command":"/feedback `+strings.Repeat("x", 60_000)+`"}`)
		}
		handler := api.New(&runner.Runner{Store: site.store, Catalog: site.catalog, Log: slog.Default()}, s.Token)

		before, gone := liveHeap(), make(chan struct{})
		var stalled, serving sync.WaitGroup
		stalled.Add(streams)
		for range streams {
			request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/v1/sessions/"+s.ID+"/events", nil)
			request.Header.Set("Authorization", "Bearer "+s.Token)
			client := &stalledClient{ResponseWriter: httptest.NewRecorder(), room: 200_000, stalled: sync.OnceFunc(stalled.Done), gone: gone}
			serving.Go(func() { handler.ServeHTTP(client, request) })
		}
		stalled.Wait()
		taken := liveHeap() - before
		close(gone)
		serving.Wait()
		t.Logf("%d streams take %d MiB", streams, taken>>20)
		if taken > most {
			t.Errorf("that is more than %d MiB", most>>20)
		}
	})
}

// timedClient notes the time that it was given to take a response.
type timedClient struct {
	http.ResponseWriter
	deadline time.Time
}

func (c *timedClient) SetWriteDeadline(deadline time.Time) error {
	c.deadline = deadline
	return nil
}

func TestEveryResponseMustBeReadInTime(t *testing.T) {
	site := onSQLite(t)(ht.Setup{}, "")
	s := site.NewSession("{}")
	handler := api.New(&runner.Runner{Store: site.store, Catalog: site.catalog, Log: slog.Default()}, s.Token)
	for _, path := range []string{"/turns", "/events?follow=false"} {
		request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/v1/sessions/"+s.ID+path, nil)
		request.Header.Set("Authorization", "Bearer "+s.Token)
		client := &timedClient{ResponseWriter: httptest.NewRecorder()}
		handler.ServeHTTP(client, request)
		if client.deadline.IsZero() {
			t.Errorf("%s would wait for ever", path)
		}
	}
}
