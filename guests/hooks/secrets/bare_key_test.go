package secrets_test

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"strings"
	"testing"
)

func TestAPrivateKeyIsKnownWithoutItsArmor(t *testing.T) {
	must := func(der []byte, err error) []byte {
		if err != nil {
			t.Fatal(err)
		}
		return der
	}
	bare := func(der []byte) string {
		lines := strings.Split(string(pem.EncodeToMemory(&pem.Block{Type: "X", Bytes: der})), "\n")
		return strings.Join(lines[1:len(lines)-2], "\n")
	}
	big, err := rsa.GenerateKey(rand.Reader, 1024)
	must(nil, err)
	curve, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(nil, err)
	guest := load(t, "")
	for name, der := range map[string][]byte{
		"RSA":        x509.MarshalPKCS1PrivateKey(big),
		"RSA, PKCS8": must(x509.MarshalPKCS8PrivateKey(big)),
		"EC":         must(x509.MarshalECPrivateKey(curve)),
		"EC, PKCS8":  must(x509.MarshalPKCS8PrivateKey(curve)),
		"Ed25519":    must(x509.MarshalPKCS8PrivateKey(ed25519.NewKeyFromSeed([]byte(rand.Text() + "123456")))),
		"OpenSSH":    []byte("openssh-key-v1\x00" + strings.Repeat(rand.Text(), 9)),
	} {
		got := redact(guest, bare(der))
		if rest, ok := strings.CutPrefix(got, "[REDACTED:private-key]"); !ok || len(rest) > 40 {
			t.Errorf("%s: got %q", name, got)
		}
	}
	for name, der := range map[string][]byte{
		"a public key":        must(x509.MarshalPKIXPublicKey(big.Public())),
		"a public key, PKCS1": x509.MarshalPKCS1PublicKey(&big.PublicKey),
		"a certificate":       must(x509.CreateCertificate(rand.Reader, new(x509.Certificate), new(x509.Certificate), big.Public(), big)),
	} {
		if got := redact(guest, bare(der)); got != bare(der) {
			t.Errorf("%s became %q", name, got)
		}
	}
}
