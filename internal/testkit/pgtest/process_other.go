//go:build !unix

package pgtest

import (
	"errors"
	"os/exec"
)

func detach(*exec.Cmd)      {}
func handOver(string) error { return errors.ErrUnsupported }
