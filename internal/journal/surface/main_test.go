package surface_test

import (
	"testing"

	"github.com/bridle/bridle/internal/journal/surface"
	"github.com/bridle/bridle/internal/model"
)

func TestMain(m *testing.M) {
	surface.RealEncoder = model.NewEncoder
	m.Run()
}
