package proxy

import (
	"net/url"

	"github.com/bridle/bridle/abi"
)

// Connection returns the effect that a [Guard] is asked about for a tunnel to an address.
func Connection(address *url.URL) (abi.Effect, error) {
	to, err := targetOf(address)
	return to.connection(), err
}
