package confine

import (
	"encoding/binary"
	"fmt"
	"runtime"

	"golang.org/x/sys/unix"
)

// architectures are those that the filter fits: little-endian, and with no
// socketcall, whose arguments a filter cannot see.
var architectures = map[string]uint32{
	"amd64":   unix.AUDIT_ARCH_X86_64,
	"arm64":   unix.AUDIT_ARCH_AARCH64,
	"riscv64": unix.AUDIT_ARCH_RISCV64,
	"loong64": unix.AUDIT_ARCH_LOONGARCH64,
}

// refused are the system calls that reach past the namespaces.
var refused = []uint32{
	// The user's keyring.
	unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY,
	// It makes sockets out of the filter's sight.
	unix.SYS_IO_URING_SETUP,
	// In a namespace of its own, a command could shed the mounts that hold a path in place.
	unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_OPEN_TREE, unix.SYS_MOVE_MOUNT, unix.SYS_FSOPEN,
}

// Offsets in the kernel's struct seccomp_data.
const (
	atNumber       = 0
	atArchitecture = 4
	atFirstArg     = 16
	atSecondArg    = 24
)

// seccompFilter returns the program that judges the command's system calls.
func seccompFilter(banUnixSockets bool) ([]byte, error) {
	architecture, ok := architectures[runtime.GOARCH]
	if !ok {
		return nil, fmt.Errorf("the OS sandbox has no system call filter for %s", runtime.GOARCH)
	}
	load := func(offset uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	// jump skips so many instructions if the test holds, and so many if not.
	jump := func(test uint16, value uint32, then, otherwise uint8) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jt: then, Jf: otherwise}
	}
	allow := unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW}
	refuse := unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)}

	const x32 = 0x40000000 // the bit that marks the calls of amd64's other ABI
	program := []unix.SockFilter{
		load(atArchitecture), jump(unix.BPF_JEQ, architecture, 1, 0), refuse,
		load(atNumber), jump(unix.BPF_JGE, x32, 0, 1), refuse,
	}
	for _, call := range refused {
		program = append(program, jump(unix.BPF_JEQ, call, 0, 1), refuse)
	}
	families := []uint32{unix.AF_VSOCK} // it leads to the hypervisor from any namespace
	if banUnixSockets {
		families = append(families, unix.AF_UNIX)
		// A pair of streams stays a pair, but a datagram can be sent anywhere.
		const typeMask = 0xf
		program = append(program,
			jump(unix.BPF_JEQ, unix.SYS_SOCKETPAIR, 0, 6),
			load(atSecondArg), unix.SockFilter{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: typeMask},
			jump(unix.BPF_JEQ, unix.SOCK_STREAM, 2, 0), jump(unix.BPF_JEQ, unix.SOCK_SEQPACKET, 1, 0), refuse, allow)
	}
	program = append(program, jump(unix.BPF_JEQ, unix.SYS_SOCKET, 1, 0), allow, load(atFirstArg))
	for _, family := range families {
		program = append(program, jump(unix.BPF_JEQ, family, 0, 1), refuse)
	}
	return binary.Append(nil, binary.NativeEndian, append(program, allow))
}
