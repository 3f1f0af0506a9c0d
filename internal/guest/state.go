package guest

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/gate"
)

// The bounds of one guest's state in one session.
const (
	maxState = 64 << 10 // bytes of keys and values
	maxKeys  = 1000
)

// values returns the guest's state as it now sees it.
func (v *visit) values() map[string]json.RawMessage {
	values := v.session.Hooks.Values(v.guest.Name)
	if values == nil {
		values = map[string]json.RawMessage{}
	}
	maps.Copy(values, v.written)
	return values
}

func (v *visit) put(key string, value json.RawMessage) error {
	if string(value) == "null" {
		value = nil
	}
	values, size := v.values(), 0
	if value == nil && values[key] == nil {
		return nil
	}
	// A key that this call has deleted still counts, since that too is journaled.
	values[key] = value
	for key, value := range values {
		size += len(key) + len(value)
	}
	if value != nil && (size > maxState || len(values) > maxKeys || !gate.Storable(value)) {
		return fmt.Errorf("a guest's state is limited to %d KiB and %d keys", maxState>>10, maxKeys)
	}
	if v.written == nil {
		v.written = map[string]json.RawMessage{}
	}
	v.written[key] = value
	return nil
}

// changes returns what the visit did to the state, in a fixed order.
func (v *visit) changes() (changes []event.GuestState) {
	if len(v.written) == 0 {
		return nil
	}
	before := v.session.Hooks.Values(v.guest.Name)
	for _, key := range slices.Sorted(maps.Keys(v.written)) {
		if value := v.written[key]; string(value) != string(before[key]) {
			changes = append(changes, event.GuestState{Guest: v.guest.Name, Key: key, Value: value})
		}
	}
	return changes
}
