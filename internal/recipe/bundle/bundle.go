// Package bundle makes, verifies and caches bundles: signed sets of files in the
// form of OCI artifacts. It uses no network, which is the job of package
// registry. docs/reference/bundles.md describes the formats.
//
// [Draft.Sign] makes a bundle, and [Read] verifies one from any [Source]. A run
// gets its bundles from [Cache.Open], by the digests that a [Lock] pins.
package bundle

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"testing/fstest"
	"unicode"

	"github.com/dustin/go-humanize"

	"golang.org/x/sync/errgroup"

	"github.com/bridle/bridle/abi"
)

// The bounds of a bundle. They are checked before any of its files is fetched.
const (
	maxFiles    = 512
	maxFileSize = 64 << 20
	maxSize     = 256 << 20
	// MaxMetadata bounds each of the manifest, the contents and the signature.
	MaxMetadata = 1 << 20

	maxPath = 255
)

const formatVersion = 1

// Kind says what a bundle's entry is.
type Kind string

// The kinds of bundle. A policy is a recipe.
const (
	KindRecipe Kind = "recipe"
	KindGuest  Kind = "guest"
)

// Contents is what a signature covers. It names no registry, so a copy of a
// bundle is as good as the original.
type Contents struct {
	Version int  `json:"version"`
	Kind    Kind `json:"kind"`
	// Entry is the path of the recipe or the guest.
	Entry string `json:"entry"`
	// Needs is what a lone guest asks for. It grants nothing.
	Needs abi.Grants `json:"needs,omitzero"`
	Files []File     `json:"files"`
}

// File is one file of a bundle.
type File struct {
	Path   string `json:"path"`
	Size   int64  `json:"size"`
	Digest string `json:"digest"`
}

// Bundle is a bundle whose every byte has been verified.
type Bundle struct {
	Contents
	// Digest is that of Manifest, and so pins the files and the signer.
	Digest   string
	Signer   Key
	Manifest []byte
	// Blobs holds all that Manifest names, by digest.
	Blobs map[string][]byte
}

// FS returns the bundle's files, from memory.
func (b *Bundle) FS() fs.FS {
	files := fstest.MapFS{}
	for _, f := range b.Files {
		files[f.Path] = &fstest.MapFile{Data: b.Blobs[f.Digest], Mode: 0o444}
	}
	return files
}

// Unpack writes the files into a folder that is new or empty.
func (b *Bundle) Unpack(dir string) error {
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		return fmt.Errorf("%s is not empty; name a new folder", dir)
	}
	return os.CopyFS(dir, b.FS())
}

func digestOf(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

func isDigest(text string) bool {
	hex, ok := strings.CutPrefix(text, "sha256:")
	return ok && len(hex) == 2*sha256.Size && strings.Trim(hex, "0123456789abcdef") == ""
}

func (c Contents) check() error {
	if len(c.Files) > maxFiles {
		return fmt.Errorf("it has more than %d files", maxFiles)
	}
	var total int64
	// Paths are compared without case, as some file systems do.
	taken := map[string]bool{}
	for _, f := range c.Files {
		total += f.Size
		switch {
		case !portable(f.Path):
			return fmt.Errorf("the path %q is not a plain path inside the bundle's folder", f.Path)
		case taken[strings.ToLower(f.Path)]:
			return fmt.Errorf("it has the path %q twice", f.Path)
		case f.Size < 0 || !isDigest(f.Digest) || (f.Size == 0) != (f.Digest == digestOf(nil)):
			return fmt.Errorf("%s has no proper size and digest", f.Path)
		case f.Size > maxFileSize:
			return fmt.Errorf("%s is larger than %s", f.Path, humanize.IBytes(maxFileSize))
		case total > maxSize:
			return fmt.Errorf("its files come to more than %s", humanize.IBytes(maxSize))
		}
		taken[strings.ToLower(f.Path)] = true
	}
	for _, f := range c.Files {
		for dir := path.Dir(f.Path); dir != "."; dir = path.Dir(dir) {
			if taken[strings.ToLower(dir)] {
				return fmt.Errorf("%q is both a file and a folder", dir)
			}
		}
	}
	switch ext := strings.ToLower(path.Ext(c.Entry)); {
	case c.Kind != KindRecipe && c.Kind != KindGuest:
		return fmt.Errorf("it is of the unknown kind %q", c.Kind)
	case !slices.ContainsFunc(c.Files, func(f File) bool { return f.Path == c.Entry }):
		return fmt.Errorf("its entry %q is not among its files", c.Entry)
	case c.Kind == KindGuest && ext != ".wasm" && ext != ".js":
		return errors.New("its guest is no .wasm or .js file")
	}
	return nil
}

// portable reports whether a path stays inside a folder on every system, and
// keeps out of git's own files there.
func portable(name string) bool {
	odd := func(r rune) bool { return r == '\\' || r == ':' || !unicode.IsGraphic(r) }
	special := func(part string) bool {
		return strings.EqualFold(part, ".git") || strings.TrimRight(part, ". ") != part
	}
	return fs.ValidPath(name) && len(name) <= maxPath && !strings.ContainsFunc(name, odd) && !slices.ContainsFunc(strings.Split(name, "/"), special)
}

// ManifestType is the media type of [Bundle.Manifest].
const ManifestType = "application/vnd.oci.image.manifest.v1+json"

const (
	artifactType  = "application/vnd.bridle.bundle"
	contentsType  = "application/vnd.bridle.contents+json"
	signatureType = "application/vnd.bridle.signature+json"
	fileType      = "application/vnd.bridle.file"

	// signedPrefix keeps a signature from meaning anything elsewhere.
	signedPrefix = "bridle bundle\n"
)

type manifest struct {
	SchemaVersion int          `json:"schemaVersion"`
	MediaType     string       `json:"mediaType"`
	ArtifactType  string       `json:"artifactType"`
	Config        descriptor   `json:"config"`
	Layers        []descriptor `json:"layers"`
}

type descriptor struct {
	MediaType   string `json:"mediaType"`
	Digest      string `json:"digest"`
	Size        int64  `json:"size"`
	Annotations struct {
		Title string `json:"org.opencontainers.image.title"`
	} `json:"annotations,omitzero"`
}

type signature struct {
	Key       Key    `json:"key"`
	Signature []byte `json:"signature"`
}

// Draft is a bundle that is yet to be signed.
type Draft struct {
	Kind  Kind
	Entry string
	Needs abi.Grants
	// Files are keyed by paths with slashes.
	Files map[string][]byte
}

// Sign makes the bundle. The same files and key give the same digest.
func (d Draft) Sign(key ed25519.PrivateKey) (*Bundle, error) {
	b := &Bundle{
		Contents: Contents{Version: formatVersion, Kind: d.Kind, Entry: d.Entry, Needs: d.Needs},
		Signer:   PublicKey(key), Blobs: map[string][]byte{},
	}
	add := func(mediaType string, data []byte) descriptor {
		blob := descriptor{MediaType: mediaType, Digest: digestOf(data), Size: int64(len(data))}
		if blob.Size > 0 {
			b.Blobs[blob.Digest] = data
		}
		return blob
	}
	secret := bytes.Split(EncodePrivateKey(key), []byte("\n"))[1]
	for _, name := range slices.Sorted(maps.Keys(d.Files)) {
		if bytes.Contains(d.Files[name], secret) {
			return nil, fmt.Errorf("%s holds the signing key, which must not be published", name)
		}
		blob := add(fileType, d.Files[name])
		b.Files = append(b.Files, File{name, blob.Size, blob.Digest})
	}
	if err := b.check(); err != nil {
		return nil, err
	}
	contents := encode(b.Contents)
	signed := encode(signature{b.Signer, ed25519.Sign(key, append([]byte(signedPrefix), contents...))})
	b.Manifest = encode(manifest{2, ManifestType, artifactType, add(contentsType, contents), append(b.layers(), add(signatureType, signed))})
	b.Digest = digestOf(b.Manifest)
	return b, nil
}

func encode[T Contents | signature | manifest](v T) []byte {
	data, _ := json.Marshal(v) // these types always encode
	return data
}

// layers has one for each file but the empty ones, which some registries refuse.
func (c Contents) layers() (layers []descriptor) {
	for _, f := range c.Files {
		layer := descriptor{MediaType: fileType, Digest: f.Digest, Size: f.Size}
		layer.Annotations.Title = f.Path
		if f.Size > 0 {
			layers = append(layers, layer)
		}
	}
	return layers
}

// Source is where a bundle's bytes come from. Nothing that it gives is believed.
type Source interface {
	// Manifest returns the manifest that ref's digest names, or else its tag.
	Manifest(ref Ref) ([]byte, error)
	// Blob reads little more than size bytes. It is called concurrently.
	Blob(ref Ref, digest string, size int64) ([]byte, error)
}

// Read returns a bundle, if all its bytes are those that its signer signed. Any
// of accept can refuse that signer, before a file is read.
func Read(from Source, ref Ref, accept ...func(Key) error) (*Bundle, error) {
	data, err := from.Manifest(ref)
	if err != nil {
		return nil, err
	}
	b := &Bundle{Digest: digestOf(data), Manifest: data, Blobs: map[string][]byte{}}
	if ref.Digest != "" && b.Digest != ref.Digest {
		return nil, fmt.Errorf("its manifest has been changed: it does not have the digest %s", ref.Digest)
	}
	var m manifest
	if len(data) > MaxMetadata || json.Unmarshal(data, &m) != nil || m.Config.MediaType != contentsType {
		return nil, errors.New(`it is not a Bridle bundle; "bridle bundle push" makes one`)
	}
	read := func(what string, blob descriptor, limit int64) ([]byte, error) {
		if !isDigest(blob.Digest) || blob.Size <= 0 || blob.Size > limit {
			return nil, fmt.Errorf("its manifest gives %s a bad digest or size", what)
		}
		data, err := from.Blob(ref, blob.Digest, blob.Size)
		if err == nil && (int64(len(data)) != blob.Size || digestOf(data) != blob.Digest) {
			err = fmt.Errorf("%s has been changed: it does not have the digest %s", what, blob.Digest)
		}
		return data, err
	}
	if err := b.readSigned(m, read); err != nil {
		return nil, err
	}
	for _, accepts := range accept {
		if err := accepts(b.Signer); err != nil {
			return nil, err
		}
	}
	layers := b.layers()
	files := make([][]byte, len(layers))
	var group errgroup.Group
	group.SetLimit(4)
	for i, layer := range layers {
		group.Go(func() (err error) {
			files[i], err = read(layer.Annotations.Title, layer, maxFileSize)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for i, layer := range layers {
		b.Blobs[layer.Digest] = files[i]
	}
	return b, nil
}

// readSigned fills in the contents and their signer.
func (b *Bundle) readSigned(m manifest, read func(string, descriptor, int64) ([]byte, error)) error {
	last := len(m.Layers) - 1
	if last < 0 || m.Layers[last].MediaType != signatureType {
		return errors.New(`it has no signature; its publisher can sign it with "bridle bundle push"`)
	}
	contents, err := read("its list of files", m.Config, MaxMetadata)
	if err != nil {
		return err
	}
	signed, err := read("its signature", m.Layers[last], MaxMetadata)
	if err != nil {
		return err
	}
	// The version explains whatever else is not understood.
	malformed := json.Unmarshal(contents, &b.Contents)
	if b.Version > formatVersion {
		return fmt.Errorf("the bundle has version %d, and this Bridle reads version %d; upgrade Bridle", b.Version, formatVersion)
	}
	var s signature
	if json.Unmarshal(signed, &s) != nil || !s.Key.verifies(append([]byte(signedPrefix), contents...), s.Signature) {
		return errors.New("its signature does not match its files")
	}
	if malformed != nil || b.Version != formatVersion {
		return errors.New("its list of files is damaged")
	}
	if err := b.check(); err != nil {
		return err
	}
	// Other tools go by the layers, and must find the same files there.
	if !slices.Equal(m.Layers[:last], b.layers()) {
		return errors.New("its layers are not the files that were signed")
	}
	b.Signer, b.Blobs[m.Config.Digest], b.Blobs[m.Layers[last].Digest] = s.Key, contents, signed
	return nil
}

// SignedBy accepts only the given keys. whose finishes "… and not by", as in
// "the key of --key".
func SignedBy(whose string, keys ...Key) func(Key) error {
	return func(signer Key) error {
		if slices.Contains(keys, signer) {
			return nil
		}
		return fmt.Errorf("it is signed by %s, and not by %s", signer, whose)
	}
}
