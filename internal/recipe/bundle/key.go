package bundle

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"strings"

	"github.com/bridle/bridle/internal/text/textfile"
)

// KeyPrefix starts every [Key].
const KeyPrefix = "ed25519:"

// Key is a public key: [KeyPrefix], then its 32 bytes in base64. A key has one
// spelling, so keys compare as strings.
type Key string

func keyOf(public ed25519.PublicKey) Key {
	return Key(KeyPrefix + base64.StdEncoding.EncodeToString(public))
}

// PublicKey returns the key that verifies what private signs.
func PublicKey(private ed25519.PrivateKey) Key { return keyOf(private.Public().(ed25519.PublicKey)) }

// ParseKey reads a [Key], or a public key in PEM. Its errors never quote the
// text, which may be a private key.
func ParseKey(text string) (Key, error) {
	if key := Key(strings.TrimSpace(text)); key.bytes() != nil {
		return key, nil
	}
	if block, _ := pem.Decode([]byte(text)); block != nil {
		if strings.Contains(block.Type, "PRIVATE") {
			return "", errors.New("it is a private key; give the public one, from the .pub file")
		}
		parsed, _ := x509.ParsePKIXPublicKey(block.Bytes)
		if public, ok := parsed.(ed25519.PublicKey); ok {
			return keyOf(public), nil
		}
	}
	return "", errors.New(`it is not a public key, which is "ed25519:" and 44 characters, as "bridle bundle keygen" prints it`)
}

// bytes returns nil for anything but a key in its one spelling.
func (k Key) bytes() ed25519.PublicKey {
	public, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(string(k), KeyPrefix))
	if err != nil || len(public) != ed25519.PublicKeySize || keyOf(public) != k {
		return nil
	}
	return public
}

func (k Key) verifies(message, signature []byte) bool {
	public := k.bytes()
	return public != nil && ed25519.Verify(public, message, signature)
}

// EncodePrivateKey returns a key as PKCS #8 in PEM.
func EncodePrivateKey(key ed25519.PrivateKey) []byte {
	der, _ := x509.MarshalPKCS8PrivateKey(key) // an Ed25519 key always encodes
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})
}

// ParsePrivateKey undoes [EncodePrivateKey].
func ParsePrivateKey(data []byte) (ed25519.PrivateKey, error) {
	text := textfile.Decode(data)
	if _, err := ParseKey(text); err == nil {
		return nil, errors.New("it is a public key; sign with the private one, the .key file")
	}
	if block, _ := pem.Decode([]byte(text)); block != nil {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		if key, ok := parsed.(ed25519.PrivateKey); ok {
			return key, nil
		}
	}
	return nil, errors.New(`it is not an Ed25519 private key in unencrypted PKCS #8; "bridle bundle keygen" makes one`)
}
