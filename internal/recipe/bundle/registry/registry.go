// Package registry moves bundles to and from OCI registries, with Docker's
// credentials. It verifies nothing: package bundle does.
package registry

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"sync"
	"time"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sync/errgroup"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"oras.land/oras-go/v2/registry/remote/retry"

	"github.com/bridle/bridle/internal/base/version"
	"github.com/bridle/bridle/internal/recipe/bundle"
)

// Client is a [bundle.Source]. It does nothing until it is used.
type Client struct {
	ctx context.Context

	mu    sync.Mutex
	repos map[string]*remote.Repository
}

// New returns a client whose requests end with ctx.
func New(ctx context.Context) *Client {
	return &Client{ctx: ctx, repos: map[string]*remote.Repository{}}
}

func (c *Client) repository(ref bundle.Ref) *remote.Repository {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.repos[ref.Name()] == nil {
		plain := speaksPlainHTTP(c.ctx, ref.Registry)
		c.repos[ref.Name()] = &remote.Repository{
			Reference: registry.Reference{Registry: ref.Registry, Repository: ref.Repository},
			PlainHTTP: plain, MaxMetadataBytes: bundle.MaxMetadata,
			Client: &auth.Client{
				Client: httpClient(plain), Cache: auth.NewCache(), Credential: dockerCredential,
				Header: http.Header{"User-Agent": {"bridle/" + version.String()}},
			},
		}
	}
	return c.repos[ref.Name()]
}

// dockerCredential is called only once a registry asks for a login.
func dockerCredential(ctx context.Context, host string) (auth.Credential, error) {
	store, err := credentials.NewStoreFromDocker(credentials.StoreOptions{})
	if err != nil {
		return auth.EmptyCredential, fmt.Errorf("cannot read Docker's credentials: %w", err)
	}
	return credentials.Credential(store)(ctx, host)
}

// Manifest implements [bundle.Source].
func (c *Client) Manifest(ref bundle.Ref) ([]byte, error) {
	_, body, err := c.repository(ref).FetchReference(c.ctx, cmp.Or(ref.Digest, ref.Tag))
	if err != nil {
		return nil, explain(ref, err)
	}
	return read(ref, body, bundle.MaxMetadata)
}

// Blob implements [bundle.Source].
func (c *Client) Blob(ref bundle.Ref, sum string, size int64) ([]byte, error) {
	body, err := c.repository(ref).Blobs().Fetch(c.ctx, ocispec.Descriptor{Digest: digest.Digest(sum), Size: size})
	if errors.Is(err, errdef.ErrNotFound) {
		return nil, fmt.Errorf("%s has lost its blob %s; push the bundle again", ref.Registry, sum)
	} else if err != nil {
		return nil, explain(ref, err)
	}
	return read(ref, body, size)
}

func read(ref bundle.Ref, body io.ReadCloser, limit int64) ([]byte, error) {
	defer body.Close()
	data, err := io.ReadAll(io.LimitReader(body, limit+1))
	return data, explain(ref, err)
}

// Push uploads the blobs that the registry lacks, and only then moves ref's tag.
func (c *Client) Push(ref bundle.Ref, b *bundle.Bundle) error {
	repo := c.repository(ref)
	group, ctx := errgroup.WithContext(c.ctx)
	group.SetLimit(4)
	for sum, data := range b.Blobs {
		group.Go(func() error {
			blob := ocispec.Descriptor{Digest: digest.Digest(sum), Size: int64(len(data))}
			if exists, err := repo.Blobs().Exists(ctx, blob); exists || err != nil {
				return err
			}
			return repo.Blobs().Push(ctx, blob, bytes.NewReader(data))
		})
	}
	if err := group.Wait(); err != nil {
		return explain(ref, err)
	}
	return explain(ref, repo.PushReference(c.ctx, content.NewDescriptorFromBytes(bundle.ManifestType, b.Manifest), bytes.NewReader(b.Manifest), ref.Tag))
}

// explain says what to do about the usual failures.
func explain(ref bundle.Ref, err error) error {
	status := 0
	if response, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		status = response.StatusCode
	}
	switch failed, unreached := errors.AsType[*url.Error](err); {
	case errors.Is(err, errdef.ErrNotFound):
		return fmt.Errorf("%s has no such bundle; check its name and %q", ref.Registry, cmp.Or(ref.Digest, ref.Tag))
	case errors.Is(err, auth.ErrBasicCredentialNotFound), status == http.StatusUnauthorized, status == http.StatusForbidden:
		return fmt.Errorf(`%s refuses access to %s; check the name, and log in with "docker login %[1]s"`, ref.Registry, ref.Repository)
	case errors.Is(err, http.ErrSchemeMismatch):
		return fmt.Errorf("%s does not speak HTTPS, and plain HTTP is only for a registry on loopback", ref.Registry)
	case unreached:
		// The address is left out, since a redirect's can hold a token.
		return fmt.Errorf("cannot reach %s: %w", ref.Registry, failed.Err)
	}
	return err
}

const (
	connectTimeout = 10 * time.Second
	replyTimeout   = 30 * time.Second
	requestTimeout = 10 * time.Minute
)

func httpClient(plain bool) *http.Client {
	base := &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext, ForceAttemptHTTP2: true,
		TLSHandshakeTimeout: connectTimeout, ResponseHeaderTimeout: replyTimeout, IdleConnTimeout: replyTimeout, MaxIdleConnsPerHost: 4,
	}
	policy := &retry.GenericPolicy{
		Backoff: retry.DefaultBackoff, MinWait: 200 * time.Millisecond, MaxWait: 3 * time.Second, MaxRetry: 3,
		// With no network, say so at once.
		Retryable: func(response *http.Response, err error) (bool, error) {
			if err != nil {
				return false, err
			}
			return retry.DefaultPredicate(response, nil)
		},
	}
	return &http.Client{Timeout: requestTimeout, Transport: encrypted{&retry.Transport{Base: base, Policy: func() retry.Policy { return policy }}, plain}}
}

// encrypted refuses plain HTTP, also where a redirect or a token service leads.
type encrypted struct {
	http.RoundTripper
	// exceptLoopback is set for a registry that is itself plain HTTP on loopback.
	exceptLoopback bool
}

func (e encrypted) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Scheme == "https" || e.exceptLoopback && loopback(r.URL) {
		return e.RoundTripper.RoundTrip(r)
	}
	if r.Body != nil {
		r.Body.Close()
	}
	return nil, fmt.Errorf("it leads to %s over plain HTTP, which is only for a registry on loopback", r.URL.Host)
}

func loopback(u *url.URL) bool {
	address, err := netip.ParseAddr(u.Hostname())
	return u.Hostname() == "localhost" || err == nil && address.IsLoopback()
}

// speaksPlainHTTP reports whether a registry is on loopback and has no TLS.
func speaksPlainHTTP(ctx context.Context, host string) bool {
	u := &url.URL{Host: host}
	if !loopback(u) {
		return false
	}
	if u.Port() == "" {
		host += ":443"
	}
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: connectTimeout}}
	conn, err := dialer.DialContext(ctx, "tcp", host)
	if err == nil {
		conn.Close()
	}
	_, hasTLS := errors.AsType[*tls.CertificateVerificationError](err)
	return err != nil && !hasTLS
}
