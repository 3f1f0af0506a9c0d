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

// bind holds what a policy's file extends to that file's keys, whatever keys
// the extended files have, until unbind is called.
func (b *builder) bind(l *layer) (unbind func()) {
	before := b.bound
	if b.policy != nil {
		b.bound = append(slices.Clip(before), l.keyList())
	}
	return func() { b.bound = before }
}

// admit holds a bundle or a guest's file to the keys that are known so far.
func (b *builder) admit(s signed) error {
	var lists []keyList
	if s.signer != "" {
		lists = slices.Clone(b.bound)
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

// checkSigned holds what a policy names, and what the policies before it name,
// to the keys that it came to. Only its own guests' files need no signature.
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
