package manual_test

import (
	"os"
	"strings"
	"testing"

	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/modeltest"
)

// Each runs a turn with a call in it, as written but for the server's address.
func TestEveryProvidersRecipeRuns(t *testing.T) {
	// What each one sends: in its body, or as a header.
	providers := map[string][]string{
		"OpenAI":     {"Bearer of-OPENAI_API_KEY", `"reasoning":{"effort":"medium"}`, `"encrypted_content":`},
		"Azure":      {"Bearer of-AZURE_OPENAI_API_KEY", `"input":[`},
		"Anthropic":  {"Bearer of-ANTHROPIC_API_KEY", `"messages":[`},
		"Gemini":     {"Bearer of-GEMINI_API_KEY", `"messages":[`},
		"DeepSeek":   {"Bearer of-DEEPSEEK_API_KEY", `"reasoning_effort":"high","thinking":{"type":"enabled"}`, `"reasoning_content":"hm"`},
		"OpenRouter": {"Bearer of-OPENROUTER_API_KEY", "X-Title: Bridle", `"provider":{"data_collection":"deny"}`},
		"Ollama":     {`"messages":[`},
		"vLLM":       {`"chat_template_kwargs":{"enable_thinking":false},"top_k":20`},
		"llama.cpp":  {`"messages":[`},
		"A gateway":  {"X-Gateway-Key: of-GATEWAY_KEY", `"reasoning":{"effort":"low","summary":"auto"},"service_tier":"flex"`},
	}
	page := read(t, "docs/reference/models.md")
	for _, name := range all(`\b([A-Z_]+_KEY)\b`, page) {
		t.Setenv(name, "of-"+name)
	}
	for name, want := range providers {
		t.Run(name, func(t *testing.T) {
			_, rest, found := strings.Cut(page, "```toml\n# "+name)
			recipe, _, _ := strings.Cut("#"+rest, "```")
			addresses := all(`(?m)^base_url = "(.*)"`, recipe)
			if !found || len(addresses) != 1 {
				t.Fatal("the page has no such recipe with a base_url")
			}
			step := ht.Use("read", `{"path":"a"}`)
			step.Reasoning = "hm"
			w := ht.Prepare(t, ht.Setup{Files: map[string]string{"a": "the fact"}, Replies: []modeltest.Reply{step, ht.Say("ok")}})
			if err := os.WriteFile(w.Options.Recipe, []byte(strings.ReplaceAll(recipe, addresses[0], w.Model.URL)), 0o600); err != nil {
				t.Fatal(err)
			}
			w.Reopen()
			w.Run("go")
			var headers strings.Builder
			_ = w.Model.Headers()[1].Write(&headers)
			ht.Contains(t, headers.String()+w.Sent(), append(want, "the fact")...)
			if !strings.Contains(recipe, "api_key_env") {
				ht.Lacks(t, headers.String(), "Authorization")
			}
		})
	}
}
