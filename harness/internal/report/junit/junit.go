// Package junit writes verdicts as the JUnit XML that CI systems show.
package junit

import (
	"encoding/xml"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// A Test is how one suite ended.
type Test struct {
	Name     string      // as go test calls it
	Run      *result.Run // nil if it has none
	BadInput bool
	// Without a run, these say what became of it. The status is empty if it was skipped.
	Status result.Outcome
	Reason string
}

// Refused returns a test that bad input kept from starting.
func Refused(name string, err error) Test {
	return Test{Name: name, BadInput: true, Status: result.Undecided, Reason: err.Error()}
}

type (
	document struct {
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

// Write writes a test suite for each test. Every failure's message is the answer of its run.
func Write(w io.Writer, tests ...Test) error {
	var doc document
	for _, t := range tests {
		s := t.suite()
		doc.Suites = append(doc.Suites, s)
		doc.counts = counts{doc.Tests + s.Tests, doc.Failures + s.Failures, doc.Errors + s.Errors}
	}
	text, err := xml.MarshalIndent(doc, "", "  ")
	if err == nil {
		_, err = io.WriteString(w, xml.Header+string(text)+"\n")
	}
	return err
}

func (t Test) suite() suite {
	s := suite{Name: inert(t.Name)}
	answer, parts := t.Reason, []*part{{status: t.Status, skipped: t.Status == "", lines: []string{t.Reason}}}
	if t.Run != nil {
		answer, parts = report.Answer(t.Run), partsOf(t.Run, strings.HasPrefix(t.Name, "Benchmark"))
		if !t.Run.Started.IsZero() {
			s.Timestamp = t.Run.Started.UTC().Format(time.RFC3339)
		}
	} else if t.Status != "" {
		first, rest, _ := strings.Cut(t.Reason, "\n")
		answer, parts[0].lines = strings.ToUpper(string(t.Status))+": "+first, []string{rest}
	}
	s.Time, s.Tests = seconds(parts[0].took), len(parts)
	for i, p := range parts {
		c := testCase{Class: class, Name: inert(strings.TrimSuffix(t.Name+"/"+p.name, "/")), Time: seconds(p.took)}
		if len(p.figures) > 0 {
			c.Properties = &properties{p.figures}
		}
		// Some CI systems show only the message, and others only the text.
		told := &message{Message: inert(answer), Type: string(p.status), Text: block(append([]string{answer}, p.lines...))}
		switch {
		case p.status == result.Failed || p.status == result.Undecided:
			c.Failure = told
			s.Failures++
		case p.status != "" && p.status != result.Passed:
			c.Error = told
			if t.BadInput {
				told.Type = "bad input"
			}
			s.Errors++
		case p.skipped:
			c.Skipped = &message{Message: inert(block(p.lines))}
			s.Skipped++
		case i == 0:
			c.Output = told.Text
		default:
			c.Output = block(p.lines)
		}
		s.Cases = append(s.Cases, c)
	}
	return s
}

func seconds(d time.Duration) string { return strconv.FormatFloat(max(0, d).Seconds(), 'f', 3, 64) }

func measurement(name string, v float64) property {
	return property{inert(name), strconv.FormatFloat(v, 'g', 6, 64)}
}

// inert returns one line of outside text. Jenkins and GitLab would take [[ATTACHMENT|path]] for a file to publish.
func inert(s string) string {
	return strings.ReplaceAll(plain.Line(s), "[[ATTACHMENT", `[\u005bATTACHMENT`)
}

func block(texts []string) string {
	var lines []string
	for line := range strings.SplitSeq(strings.Join(texts, "\n"), "\n") {
		lines = append(lines, inert(line))
	}
	return strings.TrimSpace(strings.Join(lines, "\n"))
}
