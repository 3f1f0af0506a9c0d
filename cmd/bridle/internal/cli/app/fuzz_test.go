package app

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"
)

// People paste a password into the URL without encoding it. Whatever it holds,
// no part of it may end up in an error, or in a setting that is shown.
func FuzzDatabaseURL(f *testing.F) {
	const secret = "zq7secret"
	for _, mark := range []string{"", "@", "/", "?", "#", ":", "%", "%40", ",", " ", "5/", "?a="} {
		f.Add(mark, "")
		f.Add("", mark)
	}
	f.Setenv("HOME", f.TempDir())
	namesFile := regexp.MustCompile(`\?(?s:.*)(ssl|file|service|%)`) // which the driver would open
	f.Fuzz(func(t *testing.T, before, after string) {
		address := "postgres://bridle:" + before + secret + after + "@db.internal:5432/name"
		if namesFile.MatchString(address) {
			t.Skip()
		}
		config, _, err := parseDatabase(address, "--database")
		shown := fmt.Sprint(err)
		if err == nil {
			shown = fmt.Sprint(config.Host, config.Database, config.User, config.RuntimeParams)
			for _, other := range config.Fallbacks {
				shown += other.Host
			}
		}
		if strings.Contains(shown, secret) {
			t.Errorf("%q shows %q", address, shown)
		}
	})
}

// An age is never in the future, and a time reads back as it is printed.
func FuzzMoment(f *testing.F) {
	for _, seed := range []string{"30d", "65535d", "12h", "-1h", "d", "2026-01-31", "2026-01-31T09:00:00+02:00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var m, again Moment
		if m.Set(text) != nil || m.IsZero() {
			return
		}
		if isDate := strings.Count(text, "-") >= 2; !isDate && m.After(time.Now()) {
			t.Errorf("%q is in the future", text)
		}
		if err := again.Set(m.String()); err != nil || again.Unix() != m.Unix() {
			t.Errorf("%q prints as %q, which reads as %v (%v)", text, &m, again.Time, err)
		}
	})
}
