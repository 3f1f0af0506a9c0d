//go:build !unix

package pgtest

import (
	"errors"
	"os/exec"
)

func detach(*exec.Cmd)      {}
func handOver(string) error { return errors.ErrUnsupported }
func suspend(int) error     { return errors.ErrUnsupported }
func wake(int) error        { return errors.ErrUnsupported }
