package sdk_test

import (
	"fmt"
	"strings"
	"testing/fstest"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/guests/sdk"
	"github.com/bridle/bridle/guests/sdk/sdktest"
)

// protectGenerated blocks writes to generated files.
func protectGenerated(config sdk.Config) (sdk.Guest, error) {
	settings := struct {
		Marker string `json:"marker"`
	}{Marker: "DO NOT EDIT"}
	if err := config.Decode(&settings); err != nil {
		return sdk.Guest{}, err
	}
	judge := func(host sdk.Host, event abi.Hook) (abi.Decision, error) {
		if event.Observed { // or what the generator writes would be put back
			return abi.Continue(), nil
		}
		for _, effect := range event.Effects {
			if effect.Kind != abi.Write {
				continue
			}
			text, err := host.Read(effect.Path)
			if err != nil && sdk.Code(err) != abi.NotFound {
				return abi.Decision{}, err
			}
			if strings.Contains(text, settings.Marker) {
				return abi.Block(effect.Path + " is generated: change its source instead"), nil
			}
		}
		return abi.Continue(), nil
	}
	return sdk.Guest{Hooks: sdk.Hooks{abi.PreToolUse: judge}, Needs: abi.Grants{Read: []string{"**"}}}, nil
}

func Example() {
	// A guest does this in an init function.
	sdk.Register(protectGenerated)

	// Its tests do this.
	guest, _ := protectGenerated(`{}`)
	stub := sdktest.Stub{Files: fstest.MapFS{"api.go": {Data: []byte("// DO NOT EDIT")}}}
	for _, path := range []string{"new.go", "api.go"} {
		decision, err := guest.Decide(stub.Host(), abi.Hook{Event: abi.PreToolUse, Effects: []abi.Effect{{Kind: abi.Write, Path: path}}})
		fmt.Printf("%s %q %v\n", decision.Action, decision.Reason, err)
	}
	// Output:
	// continue "" <nil>
	// block "api.go is generated: change its source instead" <nil>
}

func ExampleConfig_Decode() {
	var settings struct {
		Limit int `json:"limit"`
	}
	fmt.Println(sdk.Config(`{"limt": 3}`).Decode(&settings))
	fmt.Println(sdk.Config(`{"limit": "3"}`).Decode(&settings))
	fmt.Println(sdk.Config(`{"limit": 3}`).Decode(&struct{}{}))
	// Output:
	// config: unknown key "limt" (the keys are: limit)
	// config: "limit": want a whole number, got string
	// config: unknown key "limit" (this guest takes no config)
}
