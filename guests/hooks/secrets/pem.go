package secrets

import (
	"encoding/base64"
	"slices"
	"strings"
)

const (
	armor = "-----"
	// keyLine is the least run of base64 that counts as a line of a key.
	keyLine = 40
	// keyGap is the most that may lie between two lines: a line number, a file
	// name, the quotes of a string, the headers of an encrypted key.
	keyGap = 240
)

// findPrivateKeys finds lines of base64 that follow a BEGIN PRIVATE KEY line or
// lead up to an END one. One of the two is enough, since output is often cut. With
// neither, a key is known by how it starts.
func findPrivateKeys(text string) []finding {
	if !slices.ContainsFunc(keySigns, func(sign string) bool { return strings.Contains(text, sign) }) {
		return nil
	}
	var found []finding
	for _, block := range base64Blocks(text) {
		before := text[max(0, block.start-keyGap):block.start]
		after := text[block.end:min(len(text), block.end+keyGap)]
		if i := strings.Index(after, armor); i >= 0 && isKeyArmor(after[i:], "END") {
			// The last line of a key is short.
			block.end += len(strings.TrimRight(after[:i], " \t\r\n"))
			found = append(found, block)
		} else if i := strings.LastIndex(before, armor+"BEGIN"); i >= 0 && isKeyArmor(before[i:], "BEGIN") &&
			!strings.Contains(before[i:], armor+"END") {
			found = append(found, block)
		} else if startsKey(text[block.start:block.end]) {
			found = append(found, block)
		}
	}
	return found
}

// keySigns are what a text with a key holds: its armor, or the start of its base64.
var keySigns = []string{"PRIVATE KEY", "MII", "MIG", "MIH", "MHcC", "MHQC", "MC4C", "b3BlbnNzaC1r"}

// startsKey reports whether a line of base64 starts a key in OpenSSH's form, or in
// DER. That is a sequence whose first field is a version, 0 or 1, which no certificate
// or public key has.
func startsKey(line string) bool {
	const sequence, longLength = 0x30, 0x80
	head, err := base64.StdEncoding.DecodeString(line[:16])
	switch {
	case err != nil:
		return false
	case head[0] != sequence:
		return string(head) == "openssh-key-"
	}
	fields := string(head[2:])
	if head[1] == longLength+1 || head[1] == longLength+2 {
		fields = fields[head[1]-longLength:]
	}
	return strings.HasPrefix(fields, "\x02\x01\x00") || strings.HasPrefix(fields, "\x02\x01\x01")
}

func isKeyArmor(text, word string) bool {
	label, _, _ := strings.Cut(text[len(armor):], armor)
	return strings.HasPrefix(label, word) && strings.Contains(label, "PRIVATE KEY")
}

// base64Blocks groups neighbouring lines of base64.
func base64Blocks(text string) []finding {
	var blocks []finding
	for start := 0; start < len(text); start++ {
		end := withPadding(text, span(text, start, base64Std, len(text)))
		if end-start >= keyLine && classesIn(text[start:end])&upper != 0 {
			if byteAt(text, start-1) == '\\' {
				start++ // the n of \n
			}
			last := len(blocks) - 1
			if last >= 0 && start-blocks[last].end <= keyGap && !strings.Contains(text[blocks[last].end:start], armor) {
				blocks[last].end = end
			} else {
				blocks = append(blocks, finding{start, end, "private-key"})
			}
		}
		start = end
	}
	return blocks
}
