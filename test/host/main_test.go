// These tests run whole sessions through the API of package host.
package host_test

import (
	"testing"

	"go.uber.org/goleak"
)

// Each test closes its hosts, so a goroutine that is left is one that Close missed.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }
