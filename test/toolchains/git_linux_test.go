//go:build toolchains

package toolchains_test

import (
	"strings"
	"testing"

	ht "github.com/bridle/bridle/internal/testkit/hosttest"
)

func TestGitSaysWhatItsProtectedSettingsPrevent(t *testing.T) {
	d := newDeveloper(t)
	d.runs(d.Workspace, `git commit -qm first --allow-empty; git checkout -qb theirs; touch file; git add file; git commit -qm second
		git checkout -q main; git remote add origin "$PWD"; git fetch -q; git branch -qD theirs; git branch -qu origin/main`)
	d.starts()
	d.can("git checkout -b x origin/theirs", "no upstream")
	d.can("git status -sb; ls", "## x\nfile")
	d.can("git switch theirs")
	d.cannot("git branch -m main trunk", "renamed", "protects git's configuration", "unconfined: true")
	d.can("git branch", "trunk")
	d.can("git push -u origin x:y", "protects git's configuration")
	// Other repositories, such as those of a project's tests, are as git makes them.
	d.can("git clone -q . /tmp/clone; cd /tmp/clone; git switch -q x; git status -sb", "x...origin/x")
}

func TestASignedCommitSaysHowToGetIt(t *testing.T) {
	for format, setUp := range map[string]string{
		"openpgp": "git config user.signingkey test@example.com",
		"ssh":     "mkdir ~/.ssh; ssh-keygen -qt ed25519 -N '' -f ~/.ssh/key; git config user.signingkey ~/.ssh/key.pub",
	} {
		t.Run(format, func(t *testing.T) {
			d := newDeveloper(t, "gpg", "ssh-keygen")
			d.runs(d.Workspace, "git config commit.gpgsign true; git config gpg.format "+format+"; "+setUp)
			d.starts()
			d.cannot("touch file; git add file; git commit -m signed", "set to sign", "unconfined: true")
			d.can("git status -s", "A  file")
		})
	}
}

func TestGitGcLeavesASoundRepository(t *testing.T) {
	d := newDeveloper(t)
	d.runs(d.Workspace, "seq 1000 > file; git add file; git commit -qm first; git gc -q; git clone -q . ~/earlier/clone") // which shares the pack's bytes
	d.starts()
	d.can("seq 2000 > file; git commit -qam second")
	d.can("! chmod +w .git/objects/pack/*.pack && git gc")
	d.can("seq 3000 > file; git commit -qam third; git repack -adq; git gc --prune=now")
	ht.Contains(t, d.runs(d.Workspace, "git fsck --full --strict; git log --oneline"), "first", "second", "third")
	// The user's own removes what the sandbox kept.
	if packs := strings.Fields(d.runs(d.Workspace, "git gc -q; ls .git/objects/pack/*.pack")); len(packs) != 1 {
		t.Errorf("the packs are %q", packs)
	}
}
