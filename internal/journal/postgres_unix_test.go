//go:build unix

package journal

import (
	"errors"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/testkit/pgtest"
)

// freeze suspends the whole server, until thaw or the end of the test. Its
// connections stay open, and get no answer.
func freeze(t *testing.T, db *pgtest.Database) (thaw func()) {
	conn, err := db.Connect().Conn(t.Context())
	must(t, err)
	defer conn.Close()
	var frozen []int
	thaw = sync.OnceFunc(func() {
		for _, pid := range frozen {
			if err := syscall.Kill(pid, syscall.SIGCONT); err != nil {
				t.Error(err)
			}
		}
	})
	t.Cleanup(thaw)
	for _, statement := range []string{
		`SELECT split_part(pg_read_file('postmaster.pid'), E'\n', 1)`, // first, so that it starts no more
		`SELECT string_agg(pid::text, ' ') FROM pg_stat_activity`,
	} {
		var pids string
		must(t, conn.QueryRowContext(t.Context(), statement).Scan(&pids))
		for text := range strings.FieldsSeq(pids) {
			pid, err := strconv.Atoi(text)
			must(t, err)
			if syscall.Kill(pid, syscall.SIGSTOP) == nil { // it may have ended
				frozen = append(frozen, pid)
			}
		}
	}
	return thaw
}

func TestAFrozenServerEndsTheLease(t *testing.T) {
	db := pgtest.New(t)
	s := openPostgres(t, db.DB, shortLease)
	idle, busy := start(t, s), start(t, s)
	thaw := freeze(t, db)
	if err := busy.Sync(event.Notice{}); !errors.Is(err, errLapsed) {
		t.Errorf("got %v", err)
	}
	<-idle.Life().Done()
	thaw()
	if err := idle.Append(event.Notice{}); !errors.Is(err, ErrLost) {
		t.Errorf("after the thaw, got %v", err)
	}
	must(t, takeOver(t, s, idle.ID()).Sync(event.Notice{}))
}
