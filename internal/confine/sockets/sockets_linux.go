// Package sockets gets TCP sockets that belong to another network namespace. A program
// with threads cannot enter one, but it can use a socket that was made there. So the
// running program is started once more in that namespace, with [Argument]. This package's
// init then makes some sockets, hands them over and exits, before main is reached.
package sockets

import (
	"errors"
	"os"
	"syscall"
)

// Argument is the only one of a program that is to hand over sockets. It does so on
// the descriptor FD, which is one end of a Unix socket pair.
const (
	Argument = "--bridle-hand-over-sockets"
	FD       = 4
)

// Families are the kinds of socket. One that the kernel lacks is left out.
var Families = [...]int{syscall.AF_INET, syscall.AF_INET6}

// batch is how many of each family are handed over.
const batch = 16

func init() {
	if len(os.Args) != 2 || os.Args[1] != Argument {
		return
	}
	for _, family := range Families {
		var made []int
		for range batch {
			if fd, err := syscall.Socket(family, syscall.SOCK_STREAM|syscall.SOCK_NONBLOCK, 0); err == nil {
				made = append(made, fd)
			}
		}
		if made != nil && syscall.Sendmsg(FD, []byte{byte(family)}, syscall.UnixRights(made...), nil, 0) != nil {
			os.Exit(1)
		}
	}
	os.Exit(0)
}

// Receive returns by family the sockets that have been handed over on a descriptor. It does not wait.
func Receive(from int) (map[int][]int, error) {
	all := map[int][]int{}
	for {
		family, rights := make([]byte, 1), make([]byte, syscall.CmsgSpace(4*batch))
		n, size, _, _, err := syscall.Recvmsg(from, family, rights, syscall.MSG_DONTWAIT|syscall.MSG_CMSG_CLOEXEC)
		if n <= 0 || err != nil {
			break
		}
		messages, _ := syscall.ParseSocketControlMessage(rights[:size]) // the kernel wrote them
		for _, message := range messages {
			fds, _ := syscall.ParseUnixRights(&message)
			all[int(family[0])] = append(all[int(family[0])], fds...)
		}
	}
	if len(all) == 0 {
		return nil, errors.New("no socket was handed over")
	}
	return all, nil
}
