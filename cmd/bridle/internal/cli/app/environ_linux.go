package app

import (
	"os"
	"strconv"
	"strings"
)

// BlankEnv wipes the environment as the process got it, which
// /proc/PID/environ would show to the commands and servers that are denied its
// secrets. Go reads a copy.
func BlankEnv() {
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
