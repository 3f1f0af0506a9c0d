package host

import (
	"database/sql"
	"io/fs"
	"net/http"
	"time"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/workspace"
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

func (o SessionOptions) workspace() (workspace.Workspace, error) {
	switch {
	case o.Workspace == "":
		return workspace.Find(o.Dir)
	case o.Dir == "":
		return workspace.At(o.Workspace, o.Workspace)
	}
	return workspace.At(o.Workspace, o.Dir)
}
