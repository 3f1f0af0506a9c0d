package api

import (
	"net/http"
	"time"
)

// stalled is how long a client may take over one write.
const stalled = 30 * time.Second

// patient gives each write its own time, so that a client who reads nothing does
// not keep a response in memory for long.
type patient struct {
	http.ResponseWriter
	failed bool
}

func (p *patient) Write(data []byte) (int, error) {
	_ = http.NewResponseController(p.ResponseWriter).SetWriteDeadline(time.Now().Add(stalled)) // the write reports a dead connection
	n, err := p.ResponseWriter.Write(data)
	p.failed = p.failed || err != nil
	return n, err
}

// Unwrap is for [http.ResponseController].
func (p *patient) Unwrap() http.ResponseWriter { return p.ResponseWriter }
