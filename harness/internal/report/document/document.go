// Package document holds what is said about some runs, as plain values. Package report composes a document,
// and the printers text, markdown, html and junit lay it out without choosing or wording anything.
//
// Every string may hold text from outside, and is not escaped.
package document

import (
	"strings"
	"time"

	"github.com/slobench/slobench/harness/internal/text/plain"
)

// A Document has the answers first, and then the evidence.
type Document struct {
	Simulated string // says which figures are not a real server's; empty if all are
	Mixed     bool   // only some sources were simulated
	Tally     string // sums up the answers, if there are several
	Answers   []Answer
	Passes    []Answer // further answers, with nothing to note
	Caution   string   // why overlaid sources may not be comparable
	// Digest is set for a gate. It has the notes, the rows and a remark on them that a reviewer sees before the rest.
	Digest   *Block
	Sections []Section
	Terms    []Term
}

// An Answer is what one run found, and what must be read with that.
type Answer struct {
	// Outcome is a word in lower case, such as passed. The claim follows it, and the riders are sentences that limit the claim.
	Outcome, Claim string
	Riders         []string
	Title, When    string
	// Closing follows the outcome in the line that scripts look for, if there is one.
	Closing string

	Causes    []string // why a gate failed, and what changed between its builds
	Problems  []string // why the run did not pass, as far as the claim leaves that out
	Diagnoses []string
	Caveats   []string // what the outcome does not cover
	Tested    []string
	Terms     []string // of the limits, which a newcomer meets before any table
}

// Word returns the outcome as it opens a line.
func (a Answer) Word() string { return strings.ToUpper(a.Outcome) }

// String returns the answer as one paragraph.
func (a Answer) String() string {
	return strings.Join(append([]string{a.Word() + ": " + a.Claim}, a.Riders...), " ")
}

// A Section has at least one block.
type Section struct {
	ID, Title, Intro string
	Blocks           []Block
}

// A Block shows those of its parts that are set, in this order.
type Block struct {
	Half   bool // it may share a wide page with its neighbour
	Folded bool // a page may hide it behind its heading

	Heading string
	Key     []KeyEntry
	Charts  []Chart
	Strips  *Strips
	Grid    *Grid
	Table   plain.Table
	// Tones is set if the table's last column holds a verdict, and says for each row whether that is good, bad or neither.
	Tones []string
	Text  []Paragraph
	List  []string
	Notes []string
}

// Empty reports whether b has no more than a heading.
func (b Block) Empty() bool {
	return len(b.Key)+len(b.Charts)+len(b.Table.Rows)+len(b.Text)+len(b.List)+len(b.Notes) == 0 && b.Strips == nil && b.Grid == nil
}

// A Paragraph is some text, and perhaps a command to copy.
type Paragraph struct{ Text, Command string }

// A Term is a word that the document uses, with a sentence that explains it.
type Term struct{ Name, Meaning string }

// A Suite is one test, for a CI system.
type Suite struct {
	Name    string
	Started time.Time
	Answer  string
	Cases   []Case // the test itself first
}

// A Case is a test or one of its subtests.
type Case struct {
	Name    string // of the subtest; empty for the test itself
	Result  Result
	Reason  string // for a failure or an error, a word or two on its kind
	Took    time.Duration
	Figures []Figure
	Lines   []string
}

// A Result is how a CI system shows a case.
type Result int

// A failure is a verdict against the server, and an error is the lack of any verdict.
const (
	Pass Result = iota
	Skip
	Failure
	Error
)

// A Figure is a named value of a case.
type Figure struct{ Name, Value string }
