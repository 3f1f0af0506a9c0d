package host_test

import (
	"fmt"
	"strings"
	"testing"

	ht "github.com/bridle/bridle/internal/testkit/hosttest"
)

func TestAModelThatRereadsIsToldOnce(t *testing.T) {
	read, jobs := ht.Use("read", `{"path":"a"}`), ht.Use("job", `{}`)
	edit := ht.Use("edit", `{"path":"a","old_text":"old","new_text":"new"}`)
	w := ht.New(t, ht.Setup{Files: texts{"a": "old"}, Replies: replies{jobs, jobs, read, edit, read, read, read, ht.Say("done")}})
	w.Run("go")
	var told []int
	for _, body := range w.Model.Bodies() {
		told = append(told, strings.Count(string(body), "same call twice"))
	}
	equal(t, "the reminders in each request", fmt.Sprint(told), "[0 0 0 0 0 0 1 1]")
}
