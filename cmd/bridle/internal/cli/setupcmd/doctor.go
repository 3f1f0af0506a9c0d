package setupcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/app"
	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/base/version"
	"github.com/bridle/bridle/internal/confine"
	"github.com/bridle/bridle/internal/journal"
	"github.com/bridle/bridle/internal/journal/db/sqlite"
)

func (a commands) doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Report what this machine can enforce",
		Long: `Try the OS sandbox, Bridle's folders, the journal, the recipe and the model's
settings. It uses no network, but to reach --database. It exits with 1 if
something is broken, and with 0 if things are only missing.`,
		Args:              app.Takes(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return a.doctor(cmd.Context()) },
	}
	a.JSONFlag(cmd, "one JSON object")
	return cmd
}

type health string

const (
	healthy  health = "ok"
	degraded health = "warning"
	broken   health = "failed"
)

type doctorReport struct {
	Version  string    `json:"version"`
	Platform string    `json:"platform"`
	Checks   []finding `json:"checks"`
}

// finding is the outcome of one of the doctor's checks.
type finding struct {
	Name   string `json:"name"`
	Status health `json:"status"`
	Detail string `json:"detail"`
}

// findingOf returns a healthy finding, or one of the given status if err is not nil.
func findingOf(name, detail string, err error, status health) finding {
	if err != nil {
		return finding{name, status, err.Error()}
	}
	return finding{name, healthy, detail}
}

func (a commands) doctor(ctx context.Context) error {
	s, err := a.FindSite()
	if err != nil {
		return err
	}
	findings := append(sandboxFindings(ctx, s),
		a.journalFinding(ctx, s),
		findingOf("trust", s.Own.Trust, writable(s.Own.Trust), broken),
		findingOf("checkpoints", s.Own.Checkpoints, writable(s.Own.Checkpoints), broken),
		findingOf("cache", s.Own.Cache, writable(s.Own.Cache), degraded),
	)
	findings = slices.Concat(findings, diskFindings(s), a.recipeFindings(ctx, s))
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	platform := runtime.GOOS + "/" + runtime.GOARCH
	if a.JSON {
		_ = render.JSON(a.Stdout, doctorReport{version.String(), platform, findings}) // the stream keeps the failure
	} else {
		a.Stdout.Line(render.Strong, "bridle %s on %s", version.String(), platform)
		a.Stdout.Table("", findingTable(findings)...)
	}
	if slices.ContainsFunc(findings, func(f finding) bool { return f.Status == broken }) {
		return exit.ErrReported
	}
	return nil
}

func sandboxFindings(ctx context.Context, s app.Site) []finding {
	if err := confine.Probe(ctx, s.Root); err != nil {
		return []finding{{"OS sandbox", degraded, err.Error() + "\nuntil then, every command counts as unconfined, and needs an allow rule or an approval"}}
	}
	return []finding{{"OS sandbox", healthy, confine.Program() + " confines shell commands"}, proxyFinding(ctx, s)}
}

func proxyFinding(ctx context.Context, s app.Site) finding {
	if err := tryProxy(ctx, s.Root); err != nil {
		return finding{"proxy", degraded, err.Error() + "\nso confined commands reach no host and no background job, unless network = true under [shell]"}
	}
	return finding{"proxy", healthy, "confined commands can reach the hosts that rules allow"}
}

// tryProxy listens where a session's proxy would, and connects to that.
func tryProxy(ctx context.Context, untrusted string) error {
	anyPort := netip.MustParseAddrPort("127.0.0.1:0")
	if runtime.GOOS != "linux" {
		listener, err := net.Listen("tcp", anyPort.String())
		if err != nil {
			return err
		}
		return listener.Close()
	}
	loopback, err := confine.NewLoopback(ctx, untrusted)
	if err != nil {
		return err
	}
	defer loopback.Close()
	listener, err := loopback.Listen(ctx, anyPort)
	if err != nil {
		return err
	}
	defer listener.Close()
	conn, err := loopback.Dial(ctx, listener.Addr().(*net.TCPAddr).AddrPort())
	if err != nil {
		return err
	}
	return conn.Close()
}

// diskFindings has one if Bridle's stores lie on a network disk.
func diskFindings(s app.Site) []finding {
	for _, dir := range []string{s.Own.Journal, s.Own.Checkpoints} {
		if kind := sqlite.NetworkDisk(dir); kind != "" {
			return []finding{{"disk", degraded, fmt.Sprintf("%s is on a network disk (%s), where SQLite's write-ahead log is unsafe\n"+
				"Bridle does without it, which is slower and relies on the disk's locks; set BRIDLE_HOME to a folder on a local disk", dir, kind)}}
		}
	}
	return nil
}

func (a commands) journalFinding(ctx context.Context, s app.Site) finding {
	var sessions []journal.Session
	store, err := a.OpenJournal(ctx, s)
	if err == nil {
		sessions, err = store.Sessions(ctx, journal.Filter{})
		err = errors.Join(err, store.Close(), writable(s.Own.Journal))
	}
	return findingOf("journal", fmt.Sprintf("%s, with %s", cmp.Or(a.Database.Name, s.Own.Journal), render.Count(len(sessions), "session")), err, broken)
}

func (a commands) recipeFindings(ctx context.Context, s app.Site) []finding {
	loaded, err := a.LoadAgent(ctx, s)
	if err != nil {
		return []finding{{"recipe", broken, err.Error()}}
	}
	r := loaded.Recipe
	recipe := finding{"recipe", healthy, fmt.Sprintf("%s, %s and %s; the preset is %s",
		render.Count(len(r.Files), "file"), render.Count(len(r.Rules)+len(r.Policies.Rules(event.Ask, event.Deny)), "rule"), render.Count(len(r.Guests), "guest"), r.Preset)}
	if len(loaded.Warnings) > 0 {
		recipe.Status, recipe.Detail = degraded, strings.Join(loaded.Warnings, "\n")
	}
	return []finding{recipe, findingOf("model", describeModel(r.Model), r.Model.Ready(), degraded)}
}

// writable tries to make a file in a folder of Bridle's.
func writable(dir string) error {
	var f *os.File
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		f, err = os.CreateTemp(dir, "doctor")
	}
	if err != nil {
		return fmt.Errorf("%w; set BRIDLE_HOME to a folder that you can write to", err)
	}
	return errors.Join(f.Close(), os.Remove(f.Name()))
}

func findingTable(findings []finding) (rows render.Table) {
	marks := map[health]render.Cell{
		healthy: render.Good.Of(render.MarkDone), degraded: render.Warn.Of(render.MarkWarning), broken: render.Bad.Of(render.MarkFailed),
	}
	for _, f := range findings {
		mark, name := marks[f.Status], render.Plain.Of(f.Name)
		for line := range strings.SplitSeq(f.Detail, "\n") {
			rows = append(rows, []render.Cell{mark, name, render.Plain.Of(line)})
			mark, name = render.Cell{}, render.Cell{}
		}
	}
	return rows
}
