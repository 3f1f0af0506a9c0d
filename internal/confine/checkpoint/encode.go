package checkpoint

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"maps"
	"math/bits"
	"path"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// A list is stored as its items one after another: a path, a NUL, and a value of
// fixed size in little-endian order.

// storedChange is the value of a [Change].
type storedChange struct {
	Before, After   Version
	Hidden, Unclear bool
}

var errMalformed = errors.New("a stored list is malformed")

func appendItem[T Version | storedChange](list []byte, path string, value T) []byte {
	list = append(append(list, path...), 0)
	list, _ = binary.Append(list, binary.LittleEndian, &value) // both types have a fixed size
	return list
}

func decodeItems[T Version | storedChange](list []byte, each func(path string, value T)) error {
	for len(list) > 0 {
		path, rest, _ := bytes.Cut(list, []byte{0})
		var value T
		size, err := binary.Decode(rest, binary.LittleEndian, &value)
		if err != nil {
			return errMalformed
		}
		each(string(path), value)
		list = rest[size:]
	}
	return nil
}

func encodeChanges(all []Change) []byte {
	var list []byte
	for _, c := range all {
		list = appendItem(list, c.Path, storedChange{c.Before, c.After, c.Hidden, c.Unclear})
	}
	return compress(list)
}

func decodeChanges(stored []byte) (all []Change, _ error) {
	list, err := expand(stored)
	if err != nil {
		return nil, err
	}
	err = decodeItems(list, func(path string, c storedChange) {
		all = append(all, Change{path, c.Before, c.After, c.Hidden, c.Unclear})
	})
	return all, err
}

// state is the version of every path that exists.
type state map[string]Version

func (s state) set(path string, v Version) {
	if v.Exists() {
		s[path] = v
	} else {
		delete(s, path)
	}
}

// pages encodes a state in parts. A folder's files share a page, so two states that
// differ little have most of their pages in common.
func (s state) pages() [][]byte {
	const filesPerPage = 1024
	pages := make([][]byte, 1<<bits.Len(uint(len(s)/filesPerPage)))
	for _, name := range slices.Sorted(maps.Keys(s)) {
		dir, _ := path.Split(name)
		page := &pages[crc32.ChecksumIEEE([]byte(dir))%uint32(len(pages))]
		*page = appendItem(*page, name, s[name])
	}
	return pages
}

// Neither can fail with these options.
var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(partSize), zstd.WithZeroFrames(true))
		return e
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(1<<30))
		return d
	})
)

func compress(data []byte) []byte { return encoder().EncodeAll(data, nil) }

func expand(data []byte) ([]byte, error) { return decoder().DecodeAll(data, nil) }

// scramble changes a part of a content in place, and a second call changes it back. So no
// search of the disk, and no scanner of backups, finds a secret in the store. It is no
// protection from somebody who sets out to read the store, since the key is the content's id.
func scramble(name id, part int, data []byte) []byte {
	block, _ := aes.NewCipher(name[:aes.BlockSize]) // the key has a valid size
	var start [aes.BlockSize]byte
	binary.BigEndian.PutUint64(start[:], uint64(part))
	cipher.NewCTR(block, start[:]).XORKeyStream(data, data)
	return data
}
