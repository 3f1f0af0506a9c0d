package secrets

import (
	"hash/fnv"
	"strconv"

	"github.com/bridle/bridle/guests/sdk"
)

// fixtures are the secrets that the model has written itself in this session,
// such as a test's made-up password. It knows them, so they are not redacted.
// The hook's state has a key for each. One that cannot be stored stays redacted.
type fixtures struct {
	host sdk.Host
	// asked holds what the state has said during this call.
	asked map[string]bool
	full  bool
}

func newFixtures(host sdk.Host) *fixtures { return &fixtures{host: host, asked: map[string]bool{}} }

func (f *fixtures) has(kind, secret string) bool {
	key := fingerprint(kind, secret)
	stored, asked := f.asked[key]
	if !asked {
		_ = f.host.GetState(key, &stored) // with no grant, there are no fixtures
		f.asked[key] = stored
	}
	return stored
}

func (f *fixtures) add(kind, secret string) {
	key := fingerprint(kind, secret)
	if f.full || f.asked[key] {
		return
	}
	f.asked[key] = true
	f.full = f.host.PutState(key, true) != nil
}

// fingerprint leaves out what stands between the lines of a private key, so that
// the key is known again with line numbers.
func fingerprint(kind, secret string) string {
	var lines []byte
	for start := 0; kind == "private-key" && start < len(secret); start++ {
		end := span(secret, start, base64Std, len(secret))
		if end-start >= keyLine {
			lines = append(lines, secret[start:end]...)
		}
		start = end
	}
	if lines == nil {
		lines = []byte(secret)
	}
	hash := fnv.New64a()
	hash.Write(lines)
	return strconv.FormatUint(hash.Sum64(), 36)
}
