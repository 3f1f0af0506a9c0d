package network

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/rule/cmdline"
)

func TestWhichCallsGetAStandIn(t *testing.T) {
	rules := setup(t).rules.Load()
	for text, gets := range map[string]bool{
		`cd app && git push`: true,
		`curl -H "Authorization: Bearer $TOKEN" -u me:${TOKEN} "$URL"`: true,
		`git push | tee log`:   false,
		`git $VERB`:            false,
		`$GIT push`:            false,
		`curl "$(./send)"`:     false,
		`curl "${X@P}"`:        false,
		`cd $((X)); git push`:  false,
		`PATH=. git push`:      false,
		`cd() { ./send; }; cd`: false,
	} {
		effects, err := cmdline.Effects(text, rules, cmdline.Sandboxed)
		must(t, err)
		want(t, text, runsOnly([]string{"git push *", "curl *"}, effects), gets)
	}
}

func TestACommandWithNoStandInCannotReadTheTokenBack(t *testing.T) {
	const token = "canary-0123456789"
	t.Setenv("TOKEN", token)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "last login: ", base64.StdEncoding.EncodeToString([]byte(token)))
	}))
	defer server.Close()
	host := server.Listener.Addr().String()
	f := setup(t, "allow http("+host+")")
	f.Shell.Credentials = []recipe.ShellCredential{{Credential: recipe.Credential{Host: host, Env: "TOKEN"}, Commands: []string{"git *"}}}
	effects, err := cmdline.Effects("curl", f.rules.Load(), cmdline.Sandboxed)
	must(t, err)
	l := f.Attach(t.Context(), Process{Caller: "shell", Effects: effects})
	defer l.Close()
	want(t, "whether it has a stand-in", strings.Contains(strings.Join(l.Env, " "), "stand_in"), false)
	conn := dialProxy(t, l)
	defer conn.Close()
	fmt.Fprintf(conn, "GET %s/log HTTP/1.0\r\n%s\r\n", server.URL, login(l))
	answer, _ := io.ReadAll(conn)
	_, body, _ := strings.Cut(string(answer), "\r\n\r\n")
	want(t, "the answer", body, "last login: "+strings.Repeat("*", 24))
}
