package retrieval

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/recipe"
)

func TestEmbeddingsFromTheModelsServerCarryItsHeaders(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Key") != "mine" {
			w.WriteHeader(http.StatusForbidden)
		}
		_, _ = io.WriteString(w, `{"data":[{"index":0,"embedding":[1,0]}]}`)
	}))
	defer server.Close()
	headers := &recipe.ResolvedHeaders{Values: http.Header{"X-Key": {"mine"}}}
	if _, err := newEmbedder(recipe.Embeddings{Model: "e", BaseURL: server.URL, Headers: headers}, nil).embed(t.Context(), []string{"a"}); err != nil {
		t.Error(err)
	}
}

func TestAnAnswerOverTheLimitIsRefused(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"model":"`+strings.Repeat("e", maxAnswer))
	}))
	defer server.Close()
	_, err := newEmbedder(recipe.Embeddings{Model: "e", BaseURL: server.URL}, nil).embed(t.Context(), []string{"a"})
	if err == nil || !strings.Contains(err.Error(), "larger than 32 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestARefusedKeyIsNamed(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	defer server.Close()
	_, err := newEmbedder(recipe.Embeddings{Model: "e", BaseURL: server.URL, APIKey: "k1", APIKeyEnv: "MY_KEY"}, nil).embed(t.Context(), []string{"a"})
	if err == nil || !strings.Contains(err.Error(), "check the key in MY_KEY") {
		t.Errorf("got %v", err)
	}
}
