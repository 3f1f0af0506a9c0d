package confine

import (
	"strings"
	"testing"
	"testing/fstest"
)

func TestEachFailureOfBubblewrapHasItsCure(t *testing.T) {
	const (
		loopback    = "bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted"
		noNamespace = "bwrap: No permissions to create a new namespace, likely because the kernel does not allow non-privileged user namespaces."
		ubuntu      = "proc/sys/kernel/apparmor_restrict_unprivileged_userns=1\n"
		docker      = ".dockerenv=,proc/self/status=Name:\tbridle\nSeccomp:\t2\n"
	)
	for _, c := range []struct{ files, program, said, want string }{
		{ubuntu, "/usr/bin", loopback, "AppArmor restricts user namespaces, as on Ubuntu 24.04; load its profile for bubblewrap:\n  sudo apt install"},
		{ubuntu, "/bin", "bwrap: setting up uid map: Permission denied", "\n  sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict\n"},
		{ubuntu, "/opt/bin", loopback, "before /opt/bin/bwrap on PATH"},
		{ubuntu + "," + docker, "/usr/bin", loopback, "on the container's host"},
		{ubuntu + "," + docker, "/usr/bin", noNamespace, "seccomp profile forbids"},
		{ubuntu + "," + docker, "/usr/bin", "bwrap: Failed to make / slave: Permission denied", "forbids mounts"},
		{docker, "/usr/bin", "bwrap: Can't mount proc on /newroot/proc: Operation not permitted", "/proc are masked"},
		{"run/.containerenv=", "/usr/bin", "bwrap: Can't mount proc on /proc: Operation not permitted", "unmask=ALL"},
		{"proc/sys/user/max_user_namespaces=0\n", "/usr/bin", "bwrap: Creating new namespace failed: nesting depth", "max_user_namespaces=16384"},
		{"proc/sys/kernel/unprivileged_userns_clone=0\n", "/usr/bin", noNamespace, "unprivileged_userns_clone=1"},
		{"proc/sys/user/max_user_namespaces=100\n", "/usr/bin", noNamespace, "let it create user namespaces"},
		{ubuntu, "/usr/bin", "it did not run the command", "approve each command"},
	} {
		machine := fstest.MapFS{}
		for file := range strings.SplitSeq(c.files, ",") {
			name, content, _ := strings.Cut(file, "=")
			machine[name] = &fstest.MapFile{Data: []byte(content)}
		}
		if got := cureBubblewrap(machine, c.program+"/bwrap", c.said).String(); !strings.Contains(got, c.want) || !strings.HasSuffix(got, orContainer) {
			t.Errorf("%q with %q: got %q, want %q", c.said, c.files, got, c.want)
		}
	}
}
