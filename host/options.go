package host

import (
	"database/sql"
	"fmt"
	"io/fs"
	"net/http"
	"time"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/agent"
	"github.com/bridle/bridle/internal/agent/resume"
	"github.com/bridle/bridle/internal/guest"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/tools/files"
)

// Options configure a [Host]. The zero value is the default recipe, with the
// model of OPENAI_BASE_URL and OPENAI_API_KEY once Overrides names one.
type Options struct {
	// Recipe is the path of a recipe, in FS if that is set. To name a recipe is
	// to trust it.
	Recipe string
	FS     fs.FS
	// Discover, if set, is a working folder. The host then also reads the user's
	// skills and recipe and, unless Recipe is set, the recipe of the folder's
	// workspace, which can only tighten until `bridle trust` has pinned it. If what
	// is left out could have restrained a run, Open fails with [ErrUntrusted].
	Discover string
	// Untrusted lets Open go on in that case, with only what tightens.
	Untrusted bool
	Overrides Overrides
	// Policies are the paths of policy files, which nothing else can loosen. The
	// machine's policy applies as well, always.
	Policies []string

	// Resume is the ID of a session that the host is opened to resume. The host then
	// has that session's recipe, policies and overrides, where these options give none.
	Resume string
	// Standing says that Overrides were not chosen with any stored session in mind,
	// as a server's are not. At a resume they can then only tighten.
	Standing bool
	// AcceptChanges resumes sessions under the recipes and policies as they are now,
	// even where those have become looser.
	AcceptChanges bool
	// SendTo lists the endpoints to which a resumed session's past may go, beside
	// those that it has had.
	SendTo []string

	// DataDir holds the journal, the memory and the cache, as BRIDLE_HOME would. Empty
	// means the user's own, which the bridle command reads.
	DataDir string
	// Database, if set, holds the journal and the memory in DataDir's place. It is
	// Postgres, opened with the driver of github.com/jackc/pgx/v5/stdlib. Open makes
	// or upgrades the tables. Close the database after the host.
	Database *sql.DB
	// Lease is how long a session in Database stays held by a process that has
	// died, by default 15 s. A turn outlasts an outage of about half of that.
	Lease time.Duration
	// Share, if set, is an open host whose journal, memory and compiled guests this
	// one uses too, until the last of them is closed. Its DataDir, Database, Lease
	// and OnCompile then apply.
	Share *Host
	// HTTPClient talks to the model, also for embeddings. It should have no overall timeout.
	HTTPClient *http.Client
	// NoPorts refuses to forward the ports of jobs to this machine, as a server should.
	// Those of a tenant's session never are.
	NoPorts bool
	// Services are the URLs of what the application relies on, such as its Database. No job
	// is forwarded at the port of one, nor at that of a service which the recipe names.
	Services []string
	// Components take part where the recipe has a guest with source = "host:NAME".
	Components map[string]Component
	// Skills join those that the recipe and the workspace have.
	Skills []Skill
	// Commands join the built-in ones.
	Commands []Command
	// OnCompile is called when a guest is not in the cache, before the second
	// or so that it takes to compile.
	OnCompile func(guest string)
	// Observe is called for each session that opens, a sub-agent's too. The
	// header is a resumed session's latest, which its events do not repeat.
	Observe func(session string, header event.RequestHeader) Observer
}

func (o Options) forRuntime() (agent.Options, error) {
	own := agent.Options{
		Sources:  recipe.Sources{Named: o.Recipe, FS: o.FS, Flags: recipe.Flags(o.Overrides), Policies: o.Policies},
		Discover: o.Discover, Untrusted: o.Untrusted,
		Resume:  resume.Choice{Session: o.Resume, Standing: o.Standing, AcceptChanges: o.AcceptChanges, SendTo: o.SendTo},
		DataDir: o.DataDir, Database: o.Database, Lease: o.Lease, HTTPClient: o.HTTPClient, OnCompile: o.OnCompile,
		Components: map[string]guest.Handlers{}, NoPorts: o.NoPorts, Services: o.Services,
	}
	if o.Share != nil {
		own.Share = o.Share.runtime
	}
	for name, component := range o.Components {
		if err := component.check(); err != nil {
			return own, fmt.Errorf("component %q: %w", name, err)
		}
		own.Components[name] = component.handlers()
	}
	return own, nil
}

// Overrides are the layer above the recipes, as the command's flags give it.
// They count for a resumed session too, and can loosen it, unless [Options.Standing] is set.
type Overrides struct {
	// Model is a model's name. Preset and Confine are the recipe's permissions.preset
	// and shell.confine. An empty one overrides nothing.
	Model, Preset, Confine string
	// Allow and Deny add rules.
	Allow, Deny []string
	// Budget holds KEY=VALUE and session.KEY=VALUE.
	Budget []string
}

// SessionOptions configure a [Session].
type SessionOptions struct {
	// Dir is the working folder, by default the process's. The workspace is the
	// root of the user's repository that holds it, or else Dir itself. The home folder
	// and those above it are never one: there, each read and write asks.
	// A resumed session keeps its own folders, and Dir, if set, must lie in its
	// workspace. If that has been renamed or is gone, the session moves to Dir's.
	Dir string
	// Workspace, if set, is a new session's workspace, and Dir defaults to it.
	Workspace string
	// Tenant and Principal say whose session it is. Only the same tenant can resume it.
	Tenant, Principal string
	// Restriction tightens the recipe for a new session, which keeps it when it is
	// resumed. One that would loosen the recipe is an [ErrRecipe].
	Restriction event.Restriction
	// Hidden are absolute paths, free of links, that the session can neither read
	// nor write. Of a folder that holds the workspace, all else is hidden. A resume
	// keeps them. A tenant's are not journaled, since the tenant may read that, so
	// there a resume fails unless it gives them again.
	Hidden []string
	// KeepTurn makes [Host.Resume] leave open a turn that has an ID, so that
	// [Session.RunOnce] can carry on with it. Any other turn closes it first.
	KeepTurn bool
	// Approvers are asked in order about a call whose verdict is ask. If none
	// answers, the call does not run.
	Approvers []Approver
	// Asker, if set, puts the model's questions and plans to a person.
	Asker Asker

	// OnEvent gets each new event, in order, once it is on the disk. A turn may
	// wait for it. It may call any method of the session but Run, Compact, Command and Close.
	OnEvent func(event.Event)
	// OnAgentEvent is OnEvent for the events of sub-agents' sessions. The two
	// are never called at once.
	OnAgentEvent func(event.Event)
	// OnText gets the model's text as it streams. After an [event.RequestRetry] or an
	// [event.RequestLoss], the text starts again.
	OnText func(delta string)
	// OnLog gets the lines of guests' logs, which are not journaled. It may be
	// called from several goroutines at once.
	OnLog func(guest, text string)
	// OnProgress, likewise, gets what a running call reports of its progress.
	OnProgress func(callID, text string)
	// OnFileChange, likewise, gets what a write or an edit is about to do, which the
	// journal does not keep. The call waits for it, and may yet fail. It can come
	// before the call's events.
	OnFileChange func(session, callID string, change FileChange)
	// OnToolsChange says that [Session.Tools] may have a new answer, because of an
	// MCP server. It must return at once, and may be called from any goroutine.
	OnToolsChange func()
}

func (o SessionOptions) forRuntime() agent.SessionOptions {
	own := agent.SessionOptions{
		Dir: o.Dir, Workspace: o.Workspace, Tenant: o.Tenant, Principal: o.Principal, Restriction: o.Restriction, Hidden: o.Hidden, KeepTurn: o.KeepTurn,
		OnEvent: o.OnEvent, OnAgentEvent: o.OnAgentEvent, OnText: o.OnText, OnLog: o.OnLog, OnProgress: o.OnProgress, OnToolsChange: o.OnToolsChange,
	}
	for _, approve := range o.Approvers {
		own.Approvers = append(own.Approvers, approve.decide)
	}
	if o.Asker != nil {
		own.Asker = o.Asker.ask
	}
	if o.OnFileChange != nil {
		own.OnFileChange = func(session, call string, change files.Change) { o.OnFileChange(session, call, FileChange(change)) }
	}
	return own
}

// Observer measures one session, as for traces and metrics. The session waits
// for its functions, so they must be quick and must not use the session. They
// may be called from several goroutines at once. Any may be nil.
type Observer struct {
	// OnEvent gets each new event, in order, as it happens. Unlike with
	// [SessionOptions], the event may not be on the disk yet.
	OnEvent func(event.Event)
	// OnGuestRun is told of each run of a guest, once that has ended.
	OnGuestRun func(GuestRun)
	// OnTakeUp says that [Session.RunOnce] goes on with the open turn of that number,
	// and OnLetGo that it returns with its turn still open. No event marks either.
	OnTakeUp func(turn int)
	OnLetGo  func()
}

// GuestRun is one run of a guest's code.
type GuestRun struct {
	// Role is "hook", "provider" or "tool". Name is the hook's event, or the
	// guest's name for the tool.
	Guest, Role, Name string
	// CallID names the call that the run is about or within, if any.
	CallID string
	Began  time.Time
	// Duration includes the guest's waits for the host.
	Duration time.Duration
	// Failed says that the guest gave no answer.
	Failed bool
}

func (o Observer) forRuntime() agent.Observer {
	own := agent.Observer{OnEvent: o.OnEvent, OnTakeUp: o.OnTakeUp, OnLetGo: o.OnLetGo}
	if o.OnGuestRun != nil {
		own.OnGuestRun = func(run guest.Run) { o.OnGuestRun(GuestRun(run)) }
	}
	return own
}
