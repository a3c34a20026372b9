// Package junit prints test cases as the JUnit XML that CI systems show.
package junit

import (
	"encoding/xml"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/slobench/slobench/harness/internal/report/document"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

type (
	root struct {
		XMLName xml.Name `xml:"testsuites"`
		counts
		Suites []suite `xml:"testsuite"`
	}
	counts struct {
		Tests    int `xml:"tests,attr"`
		Failures int `xml:"failures,attr"`
		Errors   int `xml:"errors,attr"`
	}
	suite struct {
		Name string `xml:"name,attr"`
		counts
		Skipped   int        `xml:"skipped,attr"`
		Time      string     `xml:"time,attr"`
		Timestamp string     `xml:"timestamp,attr,omitempty"`
		Cases     []testCase `xml:"testcase"`
	}
	testCase struct {
		Class      string      `xml:"classname,attr"`
		Name       string      `xml:"name,attr"`
		Time       string      `xml:"time,attr"`
		Properties *properties `xml:"properties"`
		Skipped    *message    `xml:"skipped"`
		Failure    *message    `xml:"failure"`
		Error      *message    `xml:"error"`
		Output     string      `xml:"system-out,omitempty"`
	}
	properties struct {
		List []property `xml:"property"`
	}
	property struct {
		Name  string `xml:"name,attr"`
		Value string `xml:"value,attr"`
	}
	message struct {
		Message string `xml:"message,attr"`
		Type    string `xml:"type,attr,omitempty"`
		Text    string `xml:",chardata"`
	}
)

// class is the package of the suites, by which a CI system follows a test from build to build.
const class = "github.com/slobench/slobench"

// Write writes the suites. Every failure's message is the answer of its suite.
func Write(w io.Writer, suites ...document.Suite) error {
	var all root
	for _, from := range suites {
		s := newSuite(from)
		all.Suites = append(all.Suites, s)
		all.counts = counts{all.Tests + s.Tests, all.Failures + s.Failures, all.Errors + s.Errors}
	}
	text, err := xml.MarshalIndent(all, "", "  ")
	if err == nil {
		_, err = io.WriteString(w, xml.Header+string(text)+"\n")
	}
	return err
}

func newSuite(from document.Suite) suite {
	s := suite{Name: inert(from.Name), Time: seconds(from.Cases[0].Took), counts: counts{Tests: len(from.Cases)}}
	if !from.Started.IsZero() {
		s.Timestamp = from.Started.UTC().Format(time.RFC3339)
	}
	for i, own := range from.Cases {
		c := testCase{Class: class, Name: inert(strings.TrimSuffix(from.Name+"/"+own.Name, "/")), Time: seconds(own.Took)}
		if len(own.Figures) > 0 {
			c.Properties = new(properties)
		}
		for _, f := range own.Figures {
			c.Properties.List = append(c.Properties.List, property{inert(f.Name), f.Value})
		}
		// Some CI systems show only the message, and others only the text.
		told := &message{Message: inert(from.Answer), Type: own.Reason, Text: block(append([]string{from.Answer}, own.Lines...))}
		switch {
		case own.Result == document.Failure:
			c.Failure = told
			s.Failures++
		case own.Result == document.Error:
			c.Error = told
			s.Errors++
		case own.Result == document.Skip:
			c.Skipped = &message{Message: inert(block(own.Lines))}
			s.Skipped++
		case i == 0:
			c.Output = told.Text
		default:
			c.Output = block(own.Lines)
		}
		s.Cases = append(s.Cases, c)
	}
	return s
}

func seconds(d time.Duration) string { return strconv.FormatFloat(max(0, d).Seconds(), 'f', 3, 64) }

// inert returns one line of outside text. Jenkins and GitLab would take [[ATTACHMENT|path]] for a file to publish.
func inert(s string) string {
	return strings.ReplaceAll(plain.Line(s), "[[ATTACHMENT", `[\u005bATTACHMENT`)
}

func block(texts []string) string {
	lines := plain.Each(strings.Split(strings.Join(texts, "\n"), "\n"), inert)
	return strings.TrimSpace(strings.Join(lines, "\n"))
}
