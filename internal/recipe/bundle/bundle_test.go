package bundle

import (
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

var (
	acme  = ed25519.NewKeyFromSeed(bytes.Repeat([]byte{1}, ed25519.SeedSize))
	other = ed25519.NewKeyFromSeed(bytes.Repeat([]byte{2}, ed25519.SeedSize))
)

// shelf is a [Source] that serves one bundle, and counts the blobs asked for.
type shelf struct {
	manifest []byte
	blobs    map[string][]byte
	asked    atomic.Int32
}

func shelve(b *Bundle) *shelf { return &shelf{manifest: b.Manifest, blobs: maps.Clone(b.Blobs)} }

func (s *shelf) Manifest(Ref) ([]byte, error) { return s.manifest, nil }

func (s *shelf) Blob(_ Ref, digest string, _ int64) ([]byte, error) {
	if s.asked.Add(1); s.blobs[digest] == nil {
		return nil, fs.ErrNotExist
	}
	return s.blobs[digest], nil
}

func (s *shelf) put(mediaType string, data []byte) descriptor {
	s.blobs[digestOf(data)] = data
	return descriptor{MediaType: mediaType, Digest: digestOf(data), Size: int64(len(data))}
}

func sample(t testing.TB) *Bundle {
	b, err := Draft{Kind: KindRecipe, Entry: "team.toml", Files: map[string][]byte{
		"team.toml": []byte("[[guest]]\nsource = \"hooks/a.js\"\n"), "hooks/a.js": []byte("function pre_prompt() {}\n"), "empty": nil,
	}}.Sign(acme)
	check(t, err)
	return b
}

// remade is the sample as a faulty publisher might have made it. If resign is
// not set, it keeps the sample's signature.
func remade(t testing.TB, resign bool, edit func(*Contents), editManifest func(*manifest)) *shelf {
	b := sample(t)
	s := shelve(b)
	var m manifest
	check(t, json.Unmarshal(b.Manifest, &m))
	signed := m.Layers[len(m.Layers)-1]
	edit(&b.Contents)
	contents := encode(b.Contents)
	if resign {
		signed = s.put(signatureType, encode(signature{b.Signer, ed25519.Sign(acme, append([]byte(signedPrefix), contents...))}))
	}
	m.Config, m.Layers = s.put(contentsType, contents), append(b.layers(), signed)
	editManifest(&m)
	s.manifest = encode(m)
	return s
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func TestVersion1IsStillReadAndWritten(t *testing.T) {
	data, err := os.ReadFile("testdata/v1/team.lock")
	check(t, err)
	lock, err := ParseLock("team.lock", data)
	check(t, err)
	b, err := Cache{Dir: "testdata/v1", Offline: true}.Open(lock[0].Ref.At(lock[0].Digest), SignedBy("the lock's key", lock[0].Signer))
	check(t, err)
	if !reflect.DeepEqual(b, sample(t)) || !bytes.Equal(lock.Encode(), data) {
		t.Errorf("got %s\n%s", sample(t).Manifest, lock.Encode())
	}
}

func TestVersion1KeysAreStillRead(t *testing.T) {
	read := func(name string) []byte {
		data, err := os.ReadFile("testdata/v1/" + name)
		check(t, err)
		return data
	}
	private, err := ParsePrivateKey(read("sample.key"))
	check(t, err)
	public, err := ParseKey(string(read("sample.pub")))
	check(t, err)
	if !private.Equal(acme) || public != PublicKey(acme) || !bytes.Equal(EncodePrivateKey(acme), read("sample.key")) {
		t.Errorf("got the key of %s, and %s", PublicKey(private), public)
	}
	_, err = ParseKey(strings.Replace(string(public), "ed25519", "future", 1))
	refused(t, err, `a public key, which is "ed25519:"`)
}

func TestVersion1OfALoneGuestIsStillRead(t *testing.T) {
	const digest = "sha256:fe69b92fce0089a9b83f1e19e2af4b6495e2d1d296381b7581514f52329d1dc2"
	b, err := Cache{Dir: "testdata/v1", Offline: true}.Open(Ref{Digest: digest}, SignedBy("its publisher", PublicKey(acme)))
	check(t, err)
	needs := abi.Grants{
		Rewrite: true, State: true, Clock: true, Prompt: true, Git: true, Tmux: true, Sessions: true, Memory: true,
		Read: []string{"a/**"}, HTTP: []string{"b.test"}, Tools: []string{"c*"}, Env: []string{"D"},
	}
	code, err := fs.ReadFile(b.FS(), b.Entry)
	if err != nil || b.Kind != KindGuest || string(code) != "function pre_prompt() {}\n" || !reflect.DeepEqual(b.Needs, needs) {
		t.Errorf("got %+v, %q, %v", b.Contents, code, err)
	}
}

func TestNoChangedByteGetsThrough(t *testing.T) {
	b := sample(t)
	digests := slices.Sorted(maps.Keys(b.Blobs))
	testenv.Check(t, 500, func(t *rapid.T) {
		spoil := func(data []byte) []byte {
			data = slices.Clone(data)
			data[rapid.IntRange(0, len(data)-1).Draw(t, "at")] ^= rapid.ByteMin(1).Draw(t, "bits")
			return data
		}
		s, ref := shelve(b), Ref{Tag: "v1"}
		if rapid.Bool().Draw(t, "in the manifest") {
			s.manifest, ref.Digest = spoil(s.manifest), b.Digest
		} else {
			digest := rapid.SampledFrom(digests).Draw(t, "blob")
			s.blobs[digest] = spoil(s.blobs[digest])
		}
		if _, err := Read(s, ref); err == nil || !strings.Contains(err.Error(), "has been changed") {
			t.Fatalf("got %v", err)
		}
	})
}

func TestFaultyBundlesAreRefusedBeforeAFileIsRead(t *testing.T) {
	same, alike := func(*Contents) {}, func(*manifest) {}
	with := func(path string, size int64, n int) *shelf {
		return remade(t, true, func(c *Contents) {
			for i := range n {
				c.Files = append(c.Files, File{strings.ReplaceAll(path, "#", fmt.Sprint(i)), size, digestOf([]byte("x"))})
			}
		}, alike)
	}
	_, err := Read(remade(t, true, same, alike), Ref{})
	check(t, err)
	byOther, err := Draft{Kind: KindGuest, Entry: "a.js", Files: map[string][]byte{"a.js": {1}}}.Sign(other)
	check(t, err)
	faults := map[string][]*shelf{
		"not a Bridle bundle": {{manifest: []byte(`{"config":{"mediaType":"application/vnd.oci.image.config.v1+json"}}`)}, {manifest: []byte("<html>")}},
		"has no signature":    {remade(t, true, same, func(m *manifest) { m.Layers = m.Layers[:2] }), remade(t, true, same, func(m *manifest) { m.Layers = nil })},
		"signature does not":  {remade(t, false, func(c *Contents) { c.Files[1].Digest = digestOf([]byte("x")) }, alike)},
		"and not by acme":     {shelve(byOther)},
		"layers are not":      {remade(t, true, same, func(m *manifest) { m.Layers[0].Annotations.Title = "b.js" })},
		"bad digest or size":  {remade(t, true, same, func(m *manifest) { m.Config.Size = 1 << 40 }), remade(t, true, same, func(m *manifest) { m.Config.Digest = "sha256:../x" })},
		"upgrade Bridle":      {remade(t, true, func(c *Contents) { c.Version = 2 }, alike)},
		"not among its files": {remade(t, true, func(c *Contents) { c.Entry = "../team.toml" }, alike)},
		"unknown kind":        {remade(t, true, func(c *Contents) { c.Kind = "program" }, alike)},
		"twice":               {with("Team.toml", 1, 1)},
		"a file and a folder": {with("hooks", 1, 1)},
		"no proper size":      {with("a", -1, 1), with("a", 0, 1)},
		"larger than 64 MiB":  {with("a", maxFileSize+1, 1)},
		"more than 256 MiB":   {with("a#", maxFileSize, 4)},
		"more than 512 files": {with("a#", 1, maxFiles)},
	}
	for _, path := range []string{"../a", "/a", "a/../../b", `..\a`, "C:/a", "a//b", ".", "", ".Git/config", "a/.. /b", "a\x1b[2J", strings.Repeat("a", 256)} {
		faults["not a plain path"] = append(faults["not a plain path"], with(path, 1, 1))
	}
	for want, shelves := range faults {
		for _, s := range shelves {
			_, err := Read(s, Ref{}, SignedBy("acme", PublicKey(acme)))
			if refused(t, err, want); s.asked.Load() > 2 {
				t.Errorf("%s: %d blobs were read", want, s.asked.Load())
			}
		}
	}
}

func TestTheCacheFetchesOnlyWhatItLacks(t *testing.T) {
	b := sample(t)
	s, c, ref := shelve(b), Cache{Dir: t.TempDir()}, Ref{Digest: b.Digest}
	_, err := c.Open(ref)
	refused(t, err, "not in the cache")
	Registries = s
	t.Cleanup(func() { Registries = nil })
	_, err = c.Open(Ref{Tag: "v1"})
	refused(t, err, "no digest")
	opens := func(fetches int32) {
		t.Helper()
		got, err := c.Open(ref)
		if asked := s.asked.Swap(0); err != nil || asked != fetches || !reflect.DeepEqual(got, b) {
			t.Errorf("got %v after %d fetches, want %d", err, asked, fetches)
		}
	}
	opens(4)
	opens(0)
	check(t, os.Truncate(c.path(b.Files[1].Digest), 3))
	opens(1)
	no := errors.New("no")
	if _, err := c.Open(ref, func(Key) error { return no }); !errors.Is(err, no) || s.asked.Load() > 0 {
		t.Errorf("got %v", err)
	}
}

func TestBadLocks(t *testing.T) {
	good := string(Lock{{Ref{"r.test", "a", "v1", ""}, sample(t).Digest, PublicKey(acme), nil}}.Encode())
	for text, want := range map[string]string{
		"version = 2\nnew = 1":  "upgrade Bridle",
		"":                      "not a lock",
		"<<<<<<< HEAD\n" + good: "a.lock:1: not valid TOML",
		strings.Replace(good, "sha256:", "md5:", 1):        "a.lock:4: a bundle needs",
		strings.Replace(good, "ed25519:", "", 1):           "a.lock:4: a bundle needs",
		good + strings.Replace(good, "version = 1", "", 1): "a ref of its own",
	} {
		_, err := ParseLock("a.lock", []byte(text))
		refused(t, err, want)
	}
}

func TestALockKeepsAnyTerm(t *testing.T) {
	pin := Pin{Ref{"r.test", "a", "v1", ""}, sample(t).Digest, PublicKey(acme), nil}
	testenv.Check(t, 200, func(t *rapid.T) {
		pin.Terms = rapid.SliceOfN(rapid.String(), 1, 3).Draw(t, "terms")
		if got, err := ParseLock("a.lock", Lock{pin}.Encode()); err != nil || !reflect.DeepEqual(got, Lock{pin}) {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}

func TestBadReferences(t *testing.T) {
	for text, want := range map[string]string{
		"oci://r.test/a":              "needs a tag or a digest",
		"oci://r.test:5000/a":         "needs a tag or a digest",
		"oci://r.test/Team:v1":        "lower case",
		"oci://r.test/a/../b:v1":      "not a bundle's reference",
		"oci://policy:v1":             "not a bundle's reference",
		"r.test/a:v1":                 "not a bundle's reference",
		"oci://r.test/a@sha256:abc":   "bad digest",
		"oci://me:secret@r.test/a:v1": "cannot hold a login",
	} {
		_, err := ParseRef(text)
		if refused(t, err, want); strings.Contains(fmt.Sprint(err), "secret") {
			t.Errorf("%v quotes a password", err)
		}
	}
}

func FuzzParseRef(f *testing.F) {
	f.Add("oci://[::1]:5000/a/b-c:v1.2@" + digestOf(nil))
	f.Add("oci://R.test/a:v1")
	f.Fuzz(func(t *testing.T, text string) {
		if ref, err := ParseRef(text); err == nil && !strings.EqualFold(ref.String(), text) {
			t.Errorf("%q became %q", text, ref)
		}
	})
}

func FuzzRead(f *testing.F) {
	b := sample(f)
	f.Add(b.Manifest)
	f.Fuzz(func(t *testing.T, manifest []byte) {
		got, err := Read(&shelf{manifest: manifest, blobs: b.Blobs}, Ref{})
		if err == nil && (!reflect.DeepEqual(got.FS(), b.FS()) || got.Signer != b.Signer) {
			t.Errorf("%s gives other files", manifest)
		}
	})
}
