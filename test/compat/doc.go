// Package compat checks that guests built for version 1 of the ABI still run, and
// that the built-in guests keep their keys. surface.txt lists the public surface;
// "make api" rewrites it, and a test of cmd/bridle fails if it is stale.
package compat
