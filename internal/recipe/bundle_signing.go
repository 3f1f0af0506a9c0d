package recipe

import (
	"fmt"
	"slices"

	"github.com/bridle/bridle/internal/recipe/bundle"
	"github.com/bridle/bridle/internal/recipe/tomlfile"
)

// signed is a bundle that a file names or, with no signer, a guest's own file.
type signed struct {
	at     tomlfile.Place
	name   string
	signer bundle.Key
}

// keyList is the signing_keys at some place. Nil keys permit everything.
type keyList struct {
	keys []string
	at   tomlfile.Place
}

func (k keyList) checkSigner(signer bundle.Key) error {
	switch {
	case k.keys == nil || slices.Contains(k.keys, string(signer)):
		return nil
	case signer == "":
		return fmt.Errorf("it is not signed, and the policy permits only guests from bundles that its signing_keys signed (%s)", k.at)
	}
	return fmt.Errorf("it is signed by %s, which is not among the policy's signing_keys (%s)", signer, k.at)
}

func (k keyList) check(s signed) error {
	if err := k.checkSigner(s.signer); err != nil {
		return s.at.Errorf("%s: %w", s.name, err)
	}
	return nil
}

func (l *layer) keyList() keyList {
	if at := l.at.Key("policy", "signing_keys"); at.Exists() {
		return keyList{append([]string{}, l.Policy.SigningKeys...), at}
	}
	return keyList{}
}

func (p *Policy) keyList() keyList { return keyList{p.SigningKeys, p.keysAt} }

func checkKey(at tomlfile.Place, text string) error {
	if key, err := bundle.ParseKey(text); err != nil {
		return at.Errorf("an item of %q: %w", at.Path(), err)
	} else if string(key) != text {
		return at.Errorf("write this key as %q", key)
	}
	return nil
}

// pushSigningKeys applies the signing keys of a policy's file to all that it extends, whatever
// keys those files have, until restore is called.
func (b *builder) pushSigningKeys(l *layer) (restore func()) {
	before := b.signingKeys
	if b.policy != nil {
		b.signingKeys = append(slices.Clip(before), l.keyList())
	}
	return func() { b.signingKeys = before }
}

// checkSigningKeys checks a bundle or a guest's file against the signing keys known so far.
func (b *builder) checkSigningKeys(s signed) error {
	var lists []keyList
	if s.signer != "" {
		lists = slices.Clone(b.signingKeys)
	}
	for _, p := range b.recipe.Policies {
		lists = append(lists, p.keyList())
	}
	for _, list := range lists {
		if err := list.check(s); err != nil {
			return err
		}
	}
	if b.policy != nil {
		b.policy.signed = append(b.policy.signed, s)
	}
	return nil
}

// checkSigned checks what a policy names, and what earlier policies name, against
// its final signing keys. Only its own guests' files need no signature.
func (p *Policy) checkSigned(earlier Policies) error {
	all := slices.DeleteFunc(slices.Clone(p.signed), func(s signed) bool { return s.signer == "" })
	for _, other := range earlier {
		all = append(all, other.signed...)
	}
	for _, s := range all {
		if err := p.keyList().check(s); err != nil {
			return err
		}
	}
	return nil
}
