//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	metricspb "go.opentelemetry.io/proto/otlp/metrics/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/cmd/bridle/internal/telemetry"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/modeltest"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

// collector decodes OTLP, and keeps each span and each point as a line of text.
type collector struct {
	*testing.T
	url string

	mu     sync.Mutex
	raw    strings.Builder
	spans  []*tracepb.Span
	others []string
}

// collect points the user's commands at a new collector.
func (u *user) collect(settings ...string) *collector {
	c := &collector{T: u.T}
	server := httptest.NewServer(c)
	u.Cleanup(server.Close)
	c.url = server.URL
	u.env = slices.Concat(u.env, []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + c.url}, settings)
	return c
}

func (c *collector) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	body, err := io.ReadAll(r.Body)
	c.raw.Write(body)
	c.others = append(c.others, r.URL.Path+" "+r.Header.Get("Authorization"))
	var traces tracepb.TracesData
	var metrics metricspb.MetricsData
	switch r.Header.Get("Content-Type") + " " + r.URL.Path {
	case "application/x-protobuf /v1/traces":
		err = errors.Join(err, proto.Unmarshal(body, &traces))
	case "application/x-protobuf /v1/metrics":
		err = errors.Join(err, proto.Unmarshal(body, &metrics))
	}
	if err != nil {
		c.Error(err)
	}
	for _, resource := range traces.ResourceSpans {
		c.spans = append(c.spans, resource.ScopeSpans[0].Spans...)
		c.others = append(c.others, "resource"+spellAttributes(resource.Resource.Attributes))
	}
	for _, resource := range metrics.ResourceMetrics {
		for _, m := range resource.ScopeMetrics[0].Metrics {
			for _, p := range m.GetSum().GetDataPoints() {
				c.others = append(c.others, fmt.Sprint(m.Name, " ", p.GetAsDouble(), spellAttributes(p.Attributes)))
			}
			for _, p := range m.GetHistogram().GetDataPoints() {
				c.others = append(c.others, fmt.Sprint(m.Name, " count=", p.Count, " sum=", p.GetSum(), spellAttributes(p.Attributes)))
			}
		}
	}
}

func spellAttributes(attributes []*commonpb.KeyValue) (text string) {
	for _, a := range attributes {
		v := a.Value.ProtoReflect()
		text += fmt.Sprintf(" %s=%v", a.Key, v.Get(v.WhichOneof(v.Descriptor().Oneofs().Get(0))))
	}
	return text + " "
}

// path names a span and those above it, up to the ID of one that is not here.
func (c *collector) path(id []byte) string {
	i := slices.IndexFunc(c.spans, func(s *tracepb.Span) bool { return slices.Equal(s.SpanId, id) })
	if i < 0 {
		return fmt.Sprintf("(%x)", id)
	}
	return c.path(c.spans[i].ParentSpanId) + " > " + c.spans[i].Name
}

// has checks that one span or point has all the parts.
func (c *collector) has(parts ...string) {
	c.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	lines := slices.Clone(c.others)
	for _, s := range c.spans {
		lines = append(lines, fmt.Sprintf("%x %s: %v%s", s.TraceId, c.path(s.SpanId), s.Status.GetCode(), spellAttributes(s.Attributes)))
	}
	if !slices.ContainsFunc(lines, func(line string) bool {
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) })
	}) {
		c.Fatalf("nothing has %q in:\n%s", parts, strings.Join(lines, "\n"))
	}
}

func (c *collector) bytes() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.raw.String()
}

// busyTurn runs a turn with every kind of span. Its every text has PRIVATE in
// it, and those that a hook hides or blocks have hunter2.
func (u user) busyTurn() {
	u.write("guard.js", `
const hide = (text) => text.replaceAll("hunter2", "[hidden]");
function pre_prompt(e) { return { action: "rewrite", text: hide(e.text) }; }
function pre_tool_result(e) { return { action: "rewrite", text: hide(e.text) }; }
function post_tool_use() { throw new Error("PRIVATE hunter2"); }
function pre_tool_use(e) {
  if (e.tool === "write") return { action: "block", reason: "PRIVATE " + e.args.content };
  if (e.tool === "shell") return { action: "rewrite", args: { command: hide(e.args.command) } };
}
function context() { return []; }
const tools = { look: { run: () => bridle.call("tool", { name: "read", args: { path: "PRIVATE.txt" } }).content } };`)
	u.write("PRIVATE.txt", "PRIVATE file hunter2")
	u.write("PRIVATE.toml", "[[reply]]\ntext = 'PRIVATE review'\n")
	u.write("reviewer.toml", "model.script = 'PRIVATE.toml'\n")
	u.write("recipe.toml", `model = { name = "m", price = { input = 1.0, output = 2.0 } }
permissions = { preset = "danger-full-access", deny = ["read(PRIVATE.key)"], ask = ["glob"] }
guest = [{ name = "guard", source = "guard.js", grants = { rewrite = true, tools = ["read"] } }]
agent = [{ name = "reviewer", description = "PRIVATE", recipe = "reviewer.toml" }]`)
	usage := &event.Usage{Input: 1000, Cached: 100, Output: 50}
	model := modeltest.Start(u.T, modeltest.Reply{Usage: usage, Calls: []modeltest.Call{
		{Tool: "guard__look", Args: `{}`},
		{Tool: "write", Args: `{"path":"PRIVATE.out","content":"hunter2"}`},
		{Tool: "read", Args: `{"path":"PRIVATE.key"}`},
		{Tool: "glob", Args: `{"pattern":"PRIVATE*"}`},
		{Tool: "PRIVATE_tool", Args: `{}`},
		{Tool: "shell", Args: `{"command":"echo PRIVATE hunter2 [$OTEL_EXPORTER_OTLP_HEADERS] [$OTEL_SERVICE_NAME]"}`},
		{Tool: "task", Args: `{"agent":"reviewer","prompt":"PRIVATE task"}`},
	}}, modeltest.Reply{Usage: usage, Text: "PRIVATE answer"})
	u.env = append(u.env, "OPENAI_BASE_URL="+model.URL)
	u.sh(0, "bridle run --recipe recipe.toml 'PRIVATE prompt hunter2'", "PRIVATE answer")
}

const traceParent = "TRACEPARENT=00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"

func TestTelemetryOfATurn(t *testing.T) {
	u := newUser(t)
	c := u.collect(traceParent, "OTEL_EXPORTER_OTLP_HEADERS=Authorization=Bearer%20key", "OTEL_SERVICE_NAME=ci", "OTEL_RESOURCE_ATTRIBUTES=team=red")
	u.busyTurn()
	const turn = "0af7651916cd43dd8448eb211c80319c (b7ad6b7169203331) > invoke_agent bridle"
	for _, want := range [][]string{
		{"/v1/traces Bearer key"},
		{"/v1/metrics Bearer key"},
		{"resource", "service.name=ci ", "team=red "},
		{turn + ": STATUS_CODE_UNSET", "bridle.turn.reason=completed", "gen_ai.conversation.id="},
		{turn + " > chat m:", "gen_ai.usage.input_tokens=1000", "cache_read.input_tokens=100", "server.address=127.0.0.1", "gen_ai.provider.name=openai"},
		{turn + " > provider guard:"},
		{turn + " > hook guard pre_prompt:"},
		{turn + " > execute_tool guard__look > tool guard look:"},
		{turn + " > execute_tool guard__look > execute_tool read > hook guard pre_tool_use:"},
		{turn + " > execute_tool shell > hook guard post_tool_use: STATUS_CODE_ERROR"},
		{turn + " > execute_tool shell:", "bridle.verdict=allow", "bridle.rewritten=true"},
		{turn + " > execute_tool write: STATUS_CODE_ERROR", "bridle.verdict=deny", "bridle.verdict.by=hook guard", "error.type=refused"},
		{turn + " > execute_tool _OTHER:"},
		{turn + " > execute_tool task > invoke_agent reviewer > chat scripted:"},
		{turn + " > execute_tool task > invoke_agent reviewer > hook guard pre_prompt:"},
		{"gen_ai.client.token.usage count=2 sum=2000 ", "gen_ai.token.type=input", "gen_ai.request.model=m "},
		{"gen_ai.client.operation.duration count=2 ", "gen_ai.request.model=m "},
		{"gen_ai.invoke_agent.duration count=1 ", "gen_ai.agent.name=reviewer"},
		{"gen_ai.execute_tool.duration count=1 ", "gen_ai.tool.name=shell"},
		{"bridle.guest.duration count=2 ", "bridle.guest.entry=pre_prompt"},
		{"bridle.verdicts 1 ", "bridle.verdict=deny", "bridle.verdict.by=rule ", "gen_ai.tool.name=read"},
		{"bridle.verdicts 1 ", "bridle.verdict=ask", "bridle.approval=unavailable"},
		{"bridle.cost 0.002"},
	} {
		c.has(want...)
	}
	for _, content := range []string{"PRIVATE", "hunter2", u.dir} {
		if strings.Contains(c.bytes(), content) {
			t.Errorf("%s was sent", content)
		}
	}
	u.sh(0, "bridle log last --json", "PRIVATE [hidden] [] [ci]") // the command got no headers
}

func TestTelemetryCapturesContentAsTheHooksLeftIt(t *testing.T) {
	u := newUser(t)
	c := u.collect("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true")
	u.busyTurn()
	c.has("() > invoke_agent bridle:", `gen_ai.input.messages=[{"role":"user","parts":[{"type":"text","content":"PRIVATE prompt [hidden]"}]}]`)
	c.has("chat m:", "gen_ai.output.messages=", "PRIVATE answer")
	c.has("execute_tool shell:", `gen_ai.tool.call.arguments={"command":"echo PRIVATE [hidden]`)
	c.has("execute_tool read:", "gen_ai.tool.call.result=", "PRIVATE file [hidden]")
	if strings.Contains(c.bytes(), "hunter2") {
		t.Error("text was sent that a hook had hidden")
	}
}

func TestTelemetryOfAResumedSessionThatFails(t *testing.T) {
	u := newUser(t)
	model := modeltest.Start(t, modeltest.Reply{Text: "one"}, modeltest.Reply{Status: http.StatusBadRequest, Body: "no"})
	u.env = append(u.env, "OPENAI_BASE_URL="+model.URL)
	u.sh(0, "bridle run --model m first")
	c := u.collect()
	u.sh(1, "bridle run --model m --resume last second")
	c.has("invoke_agent bridle > chat m: STATUS_CODE_ERROR", "error.type=failed")
	c.has("gen_ai.invoke_agent.duration count=1 ", "error.type=failed")
	if strings.Contains(c.bytes(), "completed") {
		t.Error("the stored turn was sent")
	}
}

func TestTelemetryOfATurnThatIsHandedOver(t *testing.T) {
	u := newUser(t)
	c := u.collect()
	recorder, err := telemetry.Start(func(name string) string { return map[string]string{"OTEL_EXPORTER_OTLP_ENDPOINT": c.url}[name] })
	u.check(err)
	var s *host.Session
	w := ht.Prepare(t, ht.Setup{
		Recipe: ht.Guest("leave"), Replies: []modeltest.Reply{ht.Use("glob", `{"pattern":"*"}`), ht.Say("done")},
		Components: map[string]host.Component{"leave": ht.On(abi.PreToolUse, func(context.Context, abi.Hook) (abi.Decision, error) {
			s.Handover()
			return abi.Decision{Action: abi.ActionContinue}, nil
		})},
	})
	w.Options.Observe = recorder.Observe
	w.Reopen()
	s = w.Session(host.SessionOptions{})
	if _, err := s.RunOnce(t.Context(), "job", "go"); !errors.Is(err, host.ErrHandover) {
		t.Fatalf("got %v", err)
	}
	u.check(s.Close())
	s, err = w.Resume(t.Context(), s.ID(), host.SessionOptions{KeepTurn: true})
	u.check(err)
	_, err = s.RunOnce(t.Context(), "job", "go")
	u.check(errors.Join(err, recorder.Close()))
	c.has("() > invoke_agent bridle: STATUS_CODE_UNSET", "bridle.turn.number=1", "bridle.turn.reason=handed-over")
	c.has("() > invoke_agent bridle: STATUS_CODE_UNSET", "bridle.turn.number=1", "bridle.turn.reason=completed", "bridle.turn.carried_on=true")
	c.has("() > invoke_agent bridle > execute_tool glob:")
}

func TestTelemetryOfAGateway(t *testing.T) {
	u := newUser(t)
	c := u.collect()
	u.gatewayRecipe("")
	client := u.connectToGateway()
	client.calls("guard__hello", "hello")
	client.leave()
	c.has("() > execute_tool guard__hello > tool guard hello:")
}

func TestAProgramThatEmbedsTheHostLinksNoTelemetry(t *testing.T) {
	t.Parallel()
	for pkg, unwanted := range map[string]string{"../../host": "go.opentelemetry.io/otel", ".": "google.golang.org/grpc"} {
		deps, err := exec.Command(testenv.Need(t, "go"), "list", "-deps", pkg).Output()
		if err != nil || strings.Contains(string(deps), unwanted) {
			t.Errorf("%s links %s, or cannot be listed: %v", pkg, unwanted, err)
		}
	}
}

func TestTelemetrySettings(t *testing.T) {
	u := newUser(t)
	u.script("[[reply]]\ntext = 'Done.'")
	c := u.collect()
	for settings, warning := range map[string]string{
		"OTEL_SDK_DISABLED=True":                               "",
		"OTEL_TRACES_EXPORTER=none OTEL_METRICS_EXPORTER=none": "",
		"OTEL_EXPORTER_OTLP_PROTOCOL=grpc":                     "set it to http/protobuf",
		"OTEL_TRACES_EXPORTER=zipkin":                          "set it to otlp or none",
		"OTEL_EXPORTER_OTLP_HEADERS=hunter2":                   "entry 1 of OTEL_EXPORTER_OTLP_HEADERS",
		"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=hunter2":           "must be a URL",
	} {
		if out := u.sh(0, settings+" bridle run hi", "Done.", warning); strings.Contains(out, "hunter2") || c.bytes() != "" {
			t.Fatalf("with %s, %d bytes were sent, and it said:\n%s", settings, len(c.bytes()), out)
		}
	}
	u.sh(0, traceParent+" OTEL_EXPORTER_OTLP_ENDPOINT= OTEL_EXPORTER_OTLP_PROTOCOL=http/json OTEL_EXPORTER_OTLP_TRACES_ENDPOINT="+c.url+"/own bridle run hi")
	c.has("/own ")
	if sent := c.bytes(); !strings.Contains(sent, `"parentSpanId":"b7ad6b7169203331"`) || strings.Contains(sent, "resourceMetrics") {
		t.Errorf("as JSON, with an endpoint for traces alone, it sent:\n%s", sent)
	}
}

func TestABadCollectorCostsOnlyAWarning(t *testing.T) {
	for warning, handle := range map[string]http.HandlerFunc{
		"no answer within 1s": func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		},
		"answered 307": func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/", http.StatusTemporaryRedirect) },
	} {
		t.Run(warning, func(t *testing.T) {
			u := newUser(t)
			u.script("[[reply]]\ntext = 'Done.'")
			server := httptest.NewServer(handle)
			defer server.Close()
			// Each span is sent at once, with no time limit to speak of, and the queue is soon full.
			u.sh(0, "OTEL_BSP_MAX_QUEUE_SIZE=1 OTEL_BSP_MAX_EXPORT_BATCH_SIZE=1 OTEL_BSP_EXPORT_TIMEOUT=9999999 OTEL_EXPORTER_OTLP_TIMEOUT=9999999 "+
				"OTEL_EXPORTER_OTLP_ENDPOINT="+server.URL+" bridle run hi", "Done.", "some telemetry was lost", warning)
		})
	}
}

func TestTelemetryOfAChangeThatIsPutBack(t *testing.T) {
	u := newUser(t)
	c := u.collect()
	u.write("tidy.sh", "echo PRIVATE > PRIVATE.lock; echo PRIVATE > PRIVATE.txt")
	u.script("[[reply]]\ncall = [{ tool = 'shell', args.command = 'sh tidy.sh' }]\n[[reply]]\ntext = 'Done.'")
	u.sh(0, "bridle run --deny 'write(*.lock)' tidy")
	c.has("execute_tool shell:", "bridle.verdict=allow", "bridle.observed.verdict=deny", "bridle.files.changed=2", "bridle.files.put_back=1")
	c.has("bridle.verdicts 1 ", "bridle.observed=true", "bridle.verdict=deny", "bridle.verdict.by=rule ", "gen_ai.tool.name=shell")
	if strings.Contains(c.bytes(), "PRIVATE") {
		t.Error("a file's name or text was sent")
	}
}
