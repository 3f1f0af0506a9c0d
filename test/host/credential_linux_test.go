package host_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/testenv"
	"github.com/bridle/bridle/internal/testkit/wiretest"
)

const canaryToken = "canary~7f3a9c/41d2+e8b6?05aa"

// withCredential has the token in SITE_TOKEN, for packages.test.
func withCredential(t *testing.T, keys string) ht.Setup {
	t.Setenv("SITE_TOKEN", canaryToken)
	return ht.Setup{Recipe: "[permissions]\nallow = ['http(packages.test:PORT)', 'http(other.test:PORT)']\n" +
		"[[shell.credential]]\nhost = 'packages.test'\nenv = 'SITE_TOKEN'\n" + keys}
}

// nowhere checks that the token is in no file of a closed session's, and not in its journal, which holds the results.
func nowhere(t *testing.T, w *ht.World, m terminal) {
	t.Helper()
	forms := []string{canaryToken, url.QueryEscape(canaryToken), hex.EncodeToString([]byte(canaryToken))}
	for skip := range 3 {
		forms = append(forms, base64.StdEncoding.EncodeToString([]byte(canaryToken[skip:skip+18])))
	}
	ht.Lacks(t, w.Journal(m.Session), forms...)
	for _, form := range forms {
		equal(t, "files with "+form, strings.Join(testenv.FilesWith(t, filepath.Dir(w.Workspace), form), " "), "")
	}
}

func TestGitPushesWithATokenThatTheCommandNeverHolds(t *testing.T) {
	root := t.TempDir()
	backend := &cgi.Handler{Path: testenv.Need(t, "git"), Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=test"}}
	s, w := siteWorld(t, withCredential(t, "commands = ['git *']"), func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != canaryToken {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		// A large push comes in chunks, which CGI cannot take.
		body, _ := io.ReadAll(r.Body)
		r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
		backend.ServeHTTP(w, r)
	})
	asUser(t, w, s.at("git init -q --bare -b main "+root+"/r.git; git init -q -b main; head -c 1200000 /dev/urandom > large; git add -A; git commit -qm first; "+
		"git remote add origin https://packages.test:PORT/r.git"))
	m := openTerminal(t, w)
	m.cannot("git -c http.sslCAInfo=site.pem push origin main; printenv SITE_TOKEN", "SITE_TOKEN is set only for a call whose every command is one of: git *")
	m.can("git push origin main", "main -> main")
	equal(t, "what was pushed", asUser(t, w, "git -C "+root+"/r.git rev-parse main"), asUser(t, w, "git rev-parse main"))
	m.can("git clone -q "+s.at("https://packages.test:PORT/r.git")+" /tmp/copy && git -C /tmp/copy log --oneline", "first")
	nowhere(t, w, m)
}

func TestACommandWithNoProxyIsToldWhyItHasNoToken(t *testing.T) {
	_, w := siteWorld(t, withCredential(t, "[shell]\nnetwork = true"), nil)
	openTerminal(t, w).cannot("printenv SITE_TOKEN", "SITE_TOKEN is not set here")
}

// echo sends a request's token back in the way that the path names.
func echo(w http.ResponseWriter, r *http.Request) {
	login := r.Header.Get("Authorization")
	switch r.URL.Path {
	case "/encoded":
		for _, before := range []string{"", "a", "ab"} {
			fmt.Fprintln(w, base64.StdEncoding.EncodeToString([]byte(before+login+"!")))
		}
		fmt.Fprintf(w, "%x\n", login)
	case "/gzip", "/br":
		w.Header().Set("Content-Encoding", r.URL.Path[1:])
		packed := gzip.NewWriter(w)
		fmt.Fprint(packed, "unpacked ", login)
		packed.Close()
	case "/chunks":
		for _, b := range []byte("in chunks " + login) {
			_, _ = w.Write([]byte{b})
			w.(http.Flusher).Flush()
		}
	case "/headers":
		w.Header().Set("Link", "early "+login)
		w.WriteHeader(http.StatusEarlyHints)
		w.Header().Set("X-Echo", login)
		w.Header().Set("Trailer", "X-Late")
		fmt.Fprint(w, "a body")
		w.Header().Set("X-Late", login)
		w.Header().Set(http.TrailerPrefix+"X-Unannounced", login)
	case "/redirect":
		http.Redirect(w, r, "https://"+strings.Replace(r.Host, "packages", "other", 1)+"/landed?t="+url.QueryEscape(login), http.StatusFound)
	case "/broken":
		conn, _, _ := http.NewResponseController(w).Hijack()
		fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\n%s\r\n\r\n", login)
		conn.Close()
	default:
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader("you sent "+login))
	}
}

func TestATokenGoesToItsHostAloneAndNeverComesBack(t *testing.T) {
	var received wiretest.Log[string]
	s, w := siteWorld(t, withCredential(t, ""), func(w http.ResponseWriter, r *http.Request) {
		sent, _ := httputil.DumpRequest(r, true)
		query, _ := url.QueryUnescape(r.URL.RawQuery)
		if strings.Contains(string(sent)+query, canaryToken) {
			received.Add(strings.Split(r.Host, ":")[0] + r.URL.Path)
		}
		echo(w, r)
	})
	m := openTerminal(t, w)
	const get = `curl -sSiL --compressed -H "Authorization: Bearer $SITE_TOKEN" `
	stars := "Bearer " + strings.Repeat("*", len(canaryToken))
	m.can(s.at(get+"https://packages.test:PORT/{plain,encoded,gzip,br,chunks,headers,redirect,broken} | tee answers"),
		"you sent "+stars, "unpacked "+stars, "in chunks "+stars, "X-Echo: "+stars, "an encoding in which a credential cannot be concealed", "malformed")
	m.can(s.at(get+"-r 0-25 https://packages.test:PORT/range"), "you sent "+stars)
	equal(t, "who got the token", strings.ReplaceAll(strings.Join(received.Take(), " "), "packages.test", ""), "/plain /encoded /gzip /br /chunks /headers /redirect /broken /range")

	m.can(s.at(get+"https://other.test:PORT/elsewhere | grep -c \"you sent Bearer $SITE_TOKEN\""), "1")
	m.can(s.at(get+"-H 'Host: other.test' https://packages.test:PORT/fronted"), "403 Forbidden")
	m.can(s.at(get+"http://packages.test:PORT/clear"), "sent only over https")
	m.can(s.at(`curl -sS -A $SITE_TOKEN -d $SITE_TOKEN https://packages.test:PORT/stored?$SITE_TOKEN`), "you sent")
	m.cannot(s.at(get+"--cacert site.pem https://packages.test:PORT/pinned"), "the client refused the session's certificate authority")
	equal(t, "who else got the token", strings.Join(received.Take(), " "), "")
	ht.Lacks(t, strings.Join(s.requests.Take(), " "), "fronted", "clear", "pinned")

	m.can("cat /proc/[0-9]*/{environ,cmdline} > processes 2> /dev/null; cp -r /tmp/.bridle-* .; ! grep 'PRIVATE KEY' .bridle-* && ls -a", ".bridle-authorities-")
	ht.Contains(t, w.File("processes"), "SITE_TOKEN=bridle_stand_in_")
	nowhere(t, w, m)
}
