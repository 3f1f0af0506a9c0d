package app

import (
	"os"
	"runtime"
	"strconv"
	"strings"
)

// BlankEnv wipes the environment as the process got it, which
// /proc/PID/environ would show to the commands and servers that are denied its
// secrets. Go reads a copy.
func BlankEnv() {
	if runtime.GOOS != "linux" {
		return
	}
	const startField = 50 - 3                 // proc_pid_stat(5) counts from 1, and the name is field 2
	stat, _ := os.ReadFile("/proc/self/stat") // without /proc, nothing is shown
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(fields) < startField+2 {
		return
	}
	start, _ := strconv.ParseInt(fields[startField], 10, 64)
	end, _ := strconv.ParseInt(fields[startField+1], 10, 64)
	if start <= 0 || end <= start {
		return
	}
	memory, err := os.OpenFile("/proc/self/mem", os.O_WRONLY, 0)
	if err != nil {
		return
	}
	defer memory.Close()
	_, _ = memory.WriteAt(make([]byte, end-start), start) // a hardened kernel may refuse
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		_ = os.Setenv(name, value) // for the C library's resolver, if that is linked in
	}
}

// DropEnv takes the variables that are secret out of the environment, so that no
// command, server or guest can be given them.
func DropEnv(secret func(name, value string) bool) {
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); secret(name, value) {
			_ = os.Unsetenv(name) // it fails only for a name that cannot be set
		}
	}
}
