package bundle

import (
	"bytes"
	"crypto/ed25519"
	"fmt"
	"testing"
)

func FuzzParseLock(f *testing.F) {
	f.Add(fmt.Sprintf("version = 1\n[[bundle]]\nref = 'oci://r.test/a:v1'\ndigest = %q\nsigner = %q\nterms = ['a \"b\"', \"\\u007f\\t\"]",
		digestOf(nil), keyOf(make([]byte, ed25519.PublicKeySize))))
	f.Fuzz(func(t *testing.T, text string) {
		lock, err := ParseLock("l", []byte(text))
		if err != nil {
			return
		}
		if again, err := ParseLock("l", lock.Encode()); err != nil || !bytes.Equal(again.Encode(), lock.Encode()) {
			t.Errorf("%s comes back as %v, %v", lock.Encode(), again, err)
		}
	})
}

func FuzzParseKey(f *testing.F) {
	private := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	f.Add(string(PublicKey(private)) + "\n")
	f.Add(string(EncodePrivateKey(private)))
	f.Fuzz(func(t *testing.T, text string) {
		if key, err := ParseKey(text); err == nil && key.bytes() == nil {
			t.Errorf("%q gives %q, which is no key", text, key)
		}
		if key, err := ParsePrivateKey([]byte(text)); err == nil && len(key) != ed25519.PrivateKeySize {
			t.Errorf("%q gives a private key of %d bytes", text, len(key))
		}
	})
}
