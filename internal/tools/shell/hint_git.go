package shell

import (
	"strings"

	"github.com/bridle/bridle/internal/base/lazy"
)

// gitLeftBehind is what git says of a file that the OS sandbox kept it from changing.
var gitLeftBehind = lazy.Regexp(`(?m)^(error|warning): unable to (unlink|create file|rmdir) .*: (Read-only file system|Device or resource busy|Operation not permitted)$`)

// leftBehindHint explains a git command that ends well, though it has done only a
// part of its work. A later "git commit -a" would undo the branch's changes.
func (c *command) leftBehindHint(output string) string {
	const lastWords = 30_000
	output = output[max(0, len(output)-lastWords):]
	if c.sandbox == nil || !strings.Contains(output, ": unable to ") || !gitLeftBehind().MatchString(output) {
		return ""
	}
	return "[Git did only a part of this. The OS sandbox protects the files that it names, so they keep their old content " +
		"and now look like changes of yours. Do not commit them. To finish, restore or remove just those files " +
		"with `unconfined: true`, which asks the user; or tell the user.]"
}
