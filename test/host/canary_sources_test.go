//go:build unix

package host_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/internal/context/knowledge"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
)

// withSources opens a host whose documents are both a knowledge package and the
// workspace, which is searched with embeddings.
func withSources(t *testing.T, documents texts, script replies) (*ht.World, *embeddings) {
	dir, e := t.TempDir(), startEmbeddings(t)
	ht.WriteFiles(t, dir, documents)
	p, _, err := knowledge.Pack(t.Context(), dir, "h", "1")
	must(t, err)
	return ht.New(t, ht.Setup{
		Recipe: withRetrieval + "provider = true\n" + e.recipe + redacting + withHandbook + subAgent,
		Beside: texts{"h.bridle": string(p.Bytes()), "sub.toml": ""}, Files: documents, Replies: script,
	}), e
}

func searchingBoth(query string) replies {
	args := fmt.Sprintf(`{"query":%q}`, query)
	return replies{ht.Use("search_workspace", args, "search_knowledge", args), ht.Say("done")}
}

func TestACanaryInMemoryKnowledgeOrTheWorkspacesIndex(t *testing.T) {
	script := append(replies{delegation}, append(searchingBoth("pear"), searchingBoth("pear")...)...)
	w, e := withSources(t, texts{
		"a.md": "# " + planted("heading") + "\n\nThe task: " + planted("unasked"), "b.md": "A pear " + planted("asked"), planted("name") + " .md": "a pear",
	}, script)
	memorize(t, memoryOf(t, w, "", ""), "The task: "+planted("memory"))
	s := w.Session(host.SessionOptions{})
	turn(t, s, "a task, "+planted("query"))

	const hidden = " [REDACTED"
	// The sub-agent's last request, and its parent's.
	for _, body := range []string{string(w.Model.Bodies()[2]), w.Sent()} {
		ht.Contains(t, body, "bridle:memory", "bridle:knowledge", "bridle:retrieval", `b.md:1-1\nA pear in-asked`+hidden, `b.md:1-1]\nA pear in-asked`+hidden,
			"in-memory"+hidden, "in-heading"+hidden, "in-unasked"+hidden, "in-name"+hidden)
		ht.Lacks(t, body, canaryHead[:10], canaryTail[10:])
	}
	ht.Contains(t, e.received(), "in-asked"+hidden, "in-name"+hidden, "in-query"+hidden)
	ht.Lacks(t, e.received()+w.Journal(s), canaryHead[:10], canaryTail[10:])
}

func TestASecretWhereAPassageIsCut(t *testing.T) {
	const keyLine = "Qz7kLm2Xw9Pq4Rt8/Vb3Nc6Hj1Sd5Fg0/Wy7Ue2Ia9Ok4Lp8/Mz3Xn6Cb1Vh5Jg0\n"
	key := "-----BEGIN PRIVATE" + " KEY-----\n" + strings.Repeat(keyLine, 30) + strings.Replace(keyLine, "Vb3N", "car/", 1) + strings.Repeat(keyLine, 30) + "-----END PRIVATE" + " KEY-----\n"
	// The line has no space, and the canary lies across its 1,400th byte.
	line := strings.Repeat("car,", 346) + canary + strings.Repeat(",car", 300)
	w, e := withSources(t, texts{"key.txt": key, "line.csv": line}, searchingBoth("car"))
	w.Run("the key of the car")
	ht.Contains(t, w.Sent(), "[h@1 key.txt:1-", `key.txt:1-10\n`, "[h@1 line.csv", "[REDACTED")
	ht.Lacks(t, w.Sent()+e.received(), keyLine[:16], canaryHead[:10], canaryTail[10:])
}
