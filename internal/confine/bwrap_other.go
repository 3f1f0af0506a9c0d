//go:build !linux

package confine

import (
	"context"
	"errors"

	"github.com/bridle/bridle/internal/rule"
)

func prepareBubblewrap(context.Context, string, Options) (*Sandbox, error) {
	return nil, errors.ErrUnsupported
}

// NewLoopback fails: only Linux has networks apart from the machine's.
func NewLoopback(context.Context, *rule.Set) (*Loopback, error) {
	return nil, errors.New("this system's sandbox has no loopback of its own")
}
