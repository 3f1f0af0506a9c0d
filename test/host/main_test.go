package host_test

import (
	"log"
	"os"
	"testing"

	"go.uber.org/goleak"
)

// exampleData is the examples' data folder. They share it, so that guests are compiled once.
var exampleData string

// Each test closes its hosts, so a goroutine that is left is one that Close missed.
func TestMain(m *testing.M) {
	var err error
	if exampleData, err = os.MkdirTemp("", "example"); err != nil {
		log.Fatal(err)
	}
	goleak.VerifyTestMain(m, goleak.Cleanup(func(status int) {
		os.RemoveAll(exampleData)
		os.Exit(status)
	}))
}
