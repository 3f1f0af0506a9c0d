package retrieval

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/sashabaranov/go-openai"

	"github.com/bridle/bridle/internal/recipe"
)

const (
	embedTimeout = time.Minute
	// maxAnswer bounds the server's answer to one request.
	maxAnswer = 32 << 20
)

// vector points the way of an embedding, with a signed byte for each dimension.
type vector []byte

// embedder asks an OpenAI-compatible endpoint for embeddings.
type embedder struct {
	recipe.Embeddings
	client http.Client
	// name tells its vectors from those of other models.
	name string
}

func newEmbedder(settings recipe.Embeddings, client *http.Client) *embedder {
	e := &embedder{Embeddings: settings, name: settings.Model + " at " + settings.BaseURL}
	if client != nil {
		e.client = *client
	}
	// Neither the key nor any text goes where the recipe does not say.
	e.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return e
}

// Do is how go-openai sends a request.
func (e *embedder) Do(r *http.Request) (*http.Response, error) {
	if e.Headers != nil {
		maps.Copy(r.Header, e.Headers.Values)
	}
	resp, err := e.client.Do(r)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode != http.StatusOK {
		// The body could quote the key or the text, so only the status is told.
		resp.Body.Close()
		return nil, fmt.Errorf("the server answered %d %s%s", resp.StatusCode, http.StatusText(resp.StatusCode), e.advice(resp.StatusCode))
	}
	resp.Body = http.MaxBytesReader(nil, resp.Body, maxAnswer)
	return resp, nil
}

// advice names the setting to fix after an error status, if it points to one.
func (e *embedder) advice(status int) string {
	keyRefused := status == http.StatusUnauthorized || status == http.StatusForbidden
	switch {
	case keyRefused && e.APIKeyEnv != "":
		return "; check the key in " + e.APIKeyEnv
	case keyRefused:
		return "; name the key's variable in api_key_env under [retrieval.embeddings]"
	case status == http.StatusNotFound:
		return "; check model and base_url under [retrieval.embeddings]"
	}
	return ""
}

// embed returns a vector for each text, all of one length.
func (e *embedder) embed(ctx context.Context, texts []string) ([]vector, error) {
	if e.APIKeyEnv != "" && e.APIKey == "" {
		return nil, fmt.Errorf("their key is missing; set %s", e.APIKeyEnv)
	}
	ctx, cancel := context.WithTimeout(ctx, embedTimeout)
	defer cancel()
	config := openai.DefaultConfig(e.APIKey)
	config.BaseURL, config.HTTPClient = e.BaseURL, e
	answer, err := openai.NewClientWithConfig(config).CreateEmbeddings(ctx, openai.EmbeddingRequest{Input: texts, Model: openai.EmbeddingModel(e.Model)})
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return nil, errors.New("the server did not answer in time")
	case errors.As(err, new(*http.MaxBytesError)):
		return nil, fmt.Errorf("the server's answer is larger than %d MiB, which is the limit", maxAnswer>>20)
	case err != nil && e.APIKey != "":
		return nil, errors.New(strings.ReplaceAll(err.Error(), e.APIKey, "[key]"))
	case err != nil:
		return nil, err
	}
	vectors := make([]vector, len(texts))
	for _, item := range answer.Data {
		if item.Index >= 0 && item.Index < len(vectors) {
			vectors[item.Index] = quantize(item.Embedding)
		}
	}
	for _, v := range vectors {
		if len(v) == 0 || len(v) != len(vectors[0]) {
			return nil, errors.New("the server did not give one vector, of one length, for each text")
		}
	}
	return vectors, nil
}

func quantize(embedding []float32) vector {
	largest := math.SmallestNonzeroFloat32
	for _, x := range embedding {
		largest = max(largest, math.Abs(float64(x)))
	}
	v := make(vector, len(embedding))
	for i, x := range embedding {
		v[i] = byte(int8(math.Round(float64(x) / largest * math.MaxInt8)))
	}
	return v
}

// likeness is the cosine between two vectors of one length.
func (v vector) likeness(w vector) float64 {
	var dot, vv, ww int
	for i, x := range v {
		a, b := int(int8(x)), int(int8(w[i]))
		dot, vv, ww = dot+a*b, vv+a*a, ww+b*b
	}
	return float64(dot) / max(math.Sqrt(float64(vv)*float64(ww)), 1)
}
