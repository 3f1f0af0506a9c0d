package confine

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
)

// cure says why a sandbox does not start, and what would make it.
type cure struct {
	advice string
	// commands are for the user to type.
	commands []string
}

func (c cure) String() string {
	if c.commands == nil {
		return c.advice + ", " + orContainer
	}
	return c.advice + ":\n  " + strings.Join(c.commands, "\n  ") + "\n" + orContainer
}

// loadProfile has AppArmor let bubblewrap, though not what that starts, use a user namespace.
var loadProfile = []string{
	"sudo apt install apparmor-profiles",
	"sudo install -m 0644 /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/",
	"sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict",
}

// cureBubblewrap goes by what a bubblewrap said, and by the files of the machine.
func cureBubblewrap(machine fs.FS, program, said string) cure {
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(said, phrase) })
	}
	has := func(file, text string) bool {
		content, err := fs.ReadFile(machine, file)
		return err == nil && strings.Contains("\n"+string(content), "\n"+text)
	}
	inContainer := has(".dockerenv", "") || has("run/.containerenv", "") || has("run/secrets/kubernetes.io/serviceaccount/namespace", "")
	// Each of these hides the next, so all are named at once.
	loosen := func(cause string) cure {
		options := "docker run --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined ..."
		if has("run/.containerenv", "") {
			options = "podman run --security-opt seccomp=unconfined --security-opt label=disable --security-opt unmask=ALL ..."
		}
		return cure{cause + "; start the container with these options, which weaken its own walls", []string{options}}
	}
	noNamespace := says("new namespace")
	switch {
	case says("Can't mount proc"):
		return loosen("parts of /proc are masked, as in Docker, so the kernel gives the sandbox no /proc of its own")
	case noNamespace && has("proc/sys/user/max_user_namespaces", "0\n"):
		return cure{"user namespaces are turned off; turn them on, also in /etc/sysctl.d", []string{"sudo sysctl -w user.max_user_namespaces=16384"}}
	case noNamespace && has("proc/sys/kernel/unprivileged_userns_clone", "0\n"):
		return cure{"only root may make user namespaces; change that, also in /etc/sysctl.d", []string{"sudo sysctl -w kernel.unprivileged_userns_clone=1"}}
	case inContainer && (noNamespace || says("pivot_root")) && has("proc/self/status", "Seccomp:\t2"):
		return loosen("the container's seccomp profile forbids namespaces")
	case inContainer && says("Failed to make / slave", "mount tmpfs"):
		return loosen("the container's AppArmor or SELinux profile forbids mounts")
	case says("RTM_NEWADDR: Operation not permitted"),
		has("proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n") && (noNamespace || says("uid map", "loopback", "Failed to make / slave")):
		advice := "AppArmor restricts user namespaces, as on Ubuntu 24.04; "
		if dir := filepath.ToSlash(filepath.Dir(program)); dir != "/usr/bin" && dir != "/bin" {
			advice += "put /usr/bin/bwrap, of the bubblewrap package, before " + program + " on PATH, and "
		}
		advice += "load its profile for bubblewrap"
		if inContainer {
			advice += ", on the container's host"
		}
		return cure{advice, loadProfile}
	case noNamespace, says("uid map"):
		return cure{advice: "let it create user namespaces"}
	}
	return cure{advice: "approve each command"}
}
