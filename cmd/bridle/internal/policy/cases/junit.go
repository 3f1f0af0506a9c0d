package cases

import (
	"encoding/xml"
	"fmt"
	"strings"
)

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	Suite   struct {
		Name     string      `xml:"name,attr"`
		Tests    int         `xml:"tests,attr"`
		Failures int         `xml:"failures,attr"`
		Cases    []junitCase `xml:"testcase"`
	} `xml:"testsuite"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Seconds string        `xml:"time,attr"`
	Failure *junitFailure `xml:"failure"`
	Log     string        `xml:"system-out,omitempty"`
}

type junitFailure struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// JUnit returns the report in the XML that CI systems read.
func (r Report) JUnit(name string) ([]byte, error) {
	var doc junitSuites
	doc.Suite.Name, doc.Suite.Tests, doc.Suite.Failures = name, len(r.Results), r.Failed
	for _, result := range r.Results {
		file := result.Origin[:strings.LastIndexByte(result.Origin, ':')]
		c := junitCase{Name: result.Name, Class: file, Seconds: fmt.Sprintf("%.3f", result.took.Seconds()), Log: strings.Join(result.Log, "\n")}
		var lines []string
		for _, fault := range result.Faults {
			lines = append(lines, fault.Lines()...)
		}
		if len(lines) > 0 {
			c.Failure = &junitFailure{lines[0], strings.Join(lines, "\n")}
		}
		doc.Suite.Cases = append(doc.Suite.Cases, c)
	}
	text, err := xml.MarshalIndent(doc, "", "  ")
	return fmt.Appendf(nil, "%s%s\n", xml.Header, text), err
}
