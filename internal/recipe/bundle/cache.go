package bundle

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/bridle/bridle/internal/base/wholefile"
)

// Registries is where a [Cache] fetches what it lacks. The bridle command sets
// it as it starts. Any other program links no registry client, and has only
// what is cached.
var Registries Source

// Cache is a folder of blobs, each named by its digest. It is not trusted:
// every read verifies the bytes again.
type Cache struct {
	// Dir is Bridle's cache folder.
	Dir string
	// Offline keeps [Cache.Open] from fetching.
	Offline bool
}

// Open returns the bundle that ref's digest pins, and fetches it only if the
// cache lacks it or has it damaged. It never looks a tag up.
func (c Cache) Open(ref Ref, accept ...func(Key) error) (*Bundle, error) {
	if !isDigest(ref.Digest) {
		return nil, errors.New("no digest pins it")
	}
	var refused error
	judge := func(signer Key) error {
		for _, accepts := range accept {
			refused = accepts(signer)
			if refused != nil {
				return refused
			}
		}
		return nil
	}
	b, err := Read(cached{c}, ref, judge)
	if err == nil || refused != nil {
		return b, err
	}
	lack := fmt.Errorf("its copy in the cache is refused (%w)", err)
	if errors.Is(err, fs.ErrNotExist) {
		lack = errors.New("it is not in the cache")
	}
	if c.Offline || Registries == nil {
		return nil, fmt.Errorf(`%w; "bridle bundle pull --locked" fetches it`, lack)
	}
	b, err = c.Fetch(ref, accept...)
	if err != nil {
		return nil, fmt.Errorf("%w, and fetching it failed: %w", lack, err)
	}
	return b, nil
}

// Fetch asks the registry what ref is now, and downloads the blobs that the
// cache lacks. It keeps nothing of a bundle that is refused.
func (c Cache) Fetch(ref Ref, accept ...func(Key) error) (*Bundle, error) {
	b, err := Read(topUp{Registries, cached{c}}, ref, accept...)
	if err != nil {
		return nil, err
	}
	return b, c.Put(b)
}

// Put stores a bundle. Processes may do so at the same time.
func (c Cache) Put(b *Bundle) error {
	for digest, data := range b.Blobs {
		if err := c.write(digest, data); err != nil {
			return err
		}
	}
	return c.write(b.Digest, b.Manifest)
}

func (c Cache) path(digest string) string {
	return filepath.Join(c.Dir, "bundles", "sha256", strings.TrimPrefix(digest, "sha256:"))
}

// write needs no sync, since a torn blob fails its digest and is fetched again.
func (c Cache) write(digest string, data []byte) error {
	if err := wholefile.Cache(c.path(digest), data); err != nil {
		return fmt.Errorf("cannot write to the cache: %w", err)
	}
	return nil
}

// cached is the cache as a [Source].
type cached struct{ Cache }

func (c cached) Manifest(ref Ref) ([]byte, error) { return c.Blob(ref, ref.Digest, MaxMetadata) }

func (c cached) Blob(_ Ref, digest string, size int64) ([]byte, error) {
	f, err := os.Open(c.path(digest))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	data := make([]byte, min(info.Size(), size+1))
	_, err = io.ReadFull(f, data)
	return data, err
}

// topUp is a [Source] that spares the download of what the cache has intact.
type topUp struct {
	Source
	cache cached
}

func (t topUp) Blob(ref Ref, digest string, size int64) ([]byte, error) {
	if data, err := t.cache.Blob(ref, digest, size); err == nil && digestOf(data) == digest {
		return data, nil
	}
	return t.Source.Blob(ref, digest, size)
}
