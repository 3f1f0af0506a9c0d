//go:build !windows

package dirs

// Policy returns the path of the machine's policy. No variable or flag moves it.
func Policy() string { return "/etc/bridle/policy.toml" }
