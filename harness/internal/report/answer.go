package report

import (
	"fmt"
	"slices"
	"strings"

	doc "github.com/slobench/slobench/harness/internal/report/document"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// onlyRanked stands for the outcome of a surface, which has no verdict to give.
const onlyRanked = "ranking"

// mostNamed is how many loads or configs a sentence names before it counts them instead.
const mostNamed = 3

// longestCause bounds the outside text in a claim.
const longestCause = 300

// A statement is a claim, which follows the outcome, and then any sentences that limit it. None has its full stop.
type statement []string

func claim(format string, args ...any) statement { return statement{fmt.Sprintf(format, args...)} }

// Title names the run, and says so if it was simulated.
func Title(run *result.Run) string {
	switch {
	case run.Suite == "":
		return "Regression gate"
	case run.Simulated:
		return "slobench " + run.Suite + " (simulated)"
	}
	return "slobench " + run.Suite
}

func (s *subject) answer() doc.Answer {
	a := doc.Answer{Outcome: string(s.Outcome), Title: s.titled(Title(s.Run))}
	a.Caveats = s.sentences(slices.DeleteFunc(slices.Clone(s.Caveats), isDisruption)) // those are among the riders
	said, untold := statement(nil), s.Problems
	switch {
	case s.Outcome == result.Running:
		said = claim("the run has not ended, so it has no verdict yet; it completed %s", s.completed())
	case s.Outcome == result.Interrupted:
		said = claim("the run was stopped before its end, so it has no verdict; it completed %s", s.completed())
	case s.Run.Surface && s.ranked():
		a.Outcome, said = onlyRanked, s.rankClaim()
	case s.Run.Predicted:
		a.Outcome, said = "prediction", s.loadsClaim()
	case s.Run.Surface && !s.Run.Decided():
		a.Outcome, said = string(result.Undecided), claim("no load has a verdict")
	case s.Outcome == result.Passed:
		said = s.passed()
	default:
		said, untold = s.fellShort()
	}
	if s.Run.Predicted {
		said[0] += " (predicted, not measured)"
	} else if s.Run.Simulated {
		said[0] = strings.TrimSuffix(said[0], ".") + " (simulated)"
	}
	if s.Run.Imported != "" {
		said = append(said, "These results were imported, and measured by "+s.Run.Imported)
	}
	a.Claim = sentence(said[0])
	a.Riders, a.Causes = plain.Each(slices.Concat(said[1:], s.disruptions(), s.builds()), sentence), s.causes()
	if (s.detail == Screen || s.detail == Review) && !s.Run.Surface {
		a.Closing = s.closing()
	}
	if s.Run.Suite == "" && a.Closing != "" { // the closing line of a gate alone has its reason
		untold = nil
	}
	for _, f := range untold {
		a.Problems = append(a.Problems, strings.Split(wording.Problem(s.Run, f, s.Shortfalls), "\n")...)
	}
	if !s.Run.Started.IsZero() {
		a.When = s.Run.Started.UTC().Format("2 Jan 2006, 15:04 UTC")
	}
	if s.detail == Graphic && s.Outcome != result.Passed { // in a pass, they only tell where the limits lie
		a.Diagnoses = s.diagnoses(s.troubled())
	}
	if s.detail == Graphic && s.label == "" {
		a.Tested, a.Terms = s.contracts(), s.limitTerms()
	}
	return a
}

// sentence adds a full stop, unless outside text has brought its own.
func sentence(text string) string { return strings.TrimSuffix(text, ".") + "." }

// capital makes a clause of slobench's own the start of a sentence.
func capital(clause string) string { return strings.ToUpper(clause[:1]) + clause[1:] }

// cause shortens outside text to what a claim has room for.
func cause(text string) string {
	return plain.Clip(strings.Join(strings.Fields(text), " "), longestCause)
}

func (s *subject) completed() string {
	done := slices.DeleteFunc(slices.Clone(s.loads), func(l *result.Load) bool { return l.State != result.Completed })
	return plain.Count(len(done), noun(s.loads))
}

// caveat returns the first caveat of a kind, if there is one.
func (s *subject) caveat(kind result.Kind) (result.Finding, bool) {
	if i := slices.IndexFunc(s.Caveats, func(f result.Finding) bool { return f.Kind == kind }); i >= 0 {
		return s.Caveats[i], true
	}
	return result.Finding{}, false
}

// closing returns what follows the outcome in the line that scripts look for.
func (s *subject) closing() string {
	if s.Run.Suite == "" {
		return s.Run.Gate.Reason
	}
	line := Title(s.Run)
	if f, ok := s.caveat(result.UnsentRows); ok {
		line += fmt.Sprintf(", with %d trace rows that could not be sent", f.Count)
	}
	if had := s.disrupted(); had != "" && s.Outcome == result.Passed {
		line += ", with " + had
	}
	if _, ok := s.caveat(result.OnlyBurst); ok && s.Outcome == result.Passed {
		line += ", but only a burst was tested"
	}
	return line
}

func (s *subject) passed() (said statement) {
	switch {
	case s.Run.Gate != nil:
		said = s.gateClaim()
	case len(s.Run.Capacity) > 0:
		said = s.searchClaim()
	case len(s.loads) > 0 && !slices.ContainsFunc(s.loads, func(l *result.Load) bool { return l.Use != result.Timed }):
		said = s.benchmarkClaim()
	case s.ranked() && s.Best.Config != "" && (s.compares() || !s.leader().NonMonotone):
		said = s.rankClaim()
	default:
		said = s.loadsClaim()
	}
	said = append(said, s.limitsKept()...)
	if _, ok := s.caveat(result.OnlyBurst); ok {
		said = append(said, "Only a burst was tested, which does not show that the server can keep a required rate up")
	}
	if _, ok := s.caveat(result.HurriedSearch); ok {
		said = append(said, "The search had too little time to confirm that rate, so it may be too high")
	}
	if f, ok := s.caveat(result.UnsentRows); ok {
		said = append(said, wording.Clause(f))
	}
	return said
}

// fellShort words the problem that gave the run its outcome, and returns the problems that this does not tell in full.
func (s *subject) fellShort() (said statement, untold []result.Finding) {
	f, untold := s.Problems[0], s.Problems
	switch {
	case f.Text != "" && f.Load == "": // it has no figures to word
	case f.Kind == result.GateFailed, f.Kind == result.GateUndecided:
		said = s.gateClaim()
	case f.Kind == result.CapacityTooLow, f.Kind == result.SearchUndecided:
		said = s.shortSearch(f)
	case f.Kind == result.NoConfigHeld:
		said = claim("none of %s held the SLO %s", plain.Count(len(s.configs), "config"), s.requirement())
	case f.Kind == result.NoConfigShown:
		said = claim("none of %s was shown to hold the SLO %s, and some are undecided", plain.Count(len(s.configs), "config"), s.requirement())
	case f.Kind == result.ServerFailed, f.Kind == result.BaselineFailed:
		said = claim("%s could not be measured: %s", s.who(f.Config), cause(f.Detail))
		if slices.ContainsFunc(s.loads, func(l *result.Load) bool { return l.Config == f.Config && isPhase(l) && measured(l) }) {
			said = claim("%s did not survive the scenario: %s", s.who(f.Config), cause(f.Detail))
		}
		if cause(f.Detail) == f.Detail && f.Kind == result.ServerFailed {
			untold = untold[1:]
		}
	case f.Load != "" && f.Kind != result.AssertionFailed:
		said = s.shortLoad(f)
	}
	if said == nil {
		whole := wording.Problem(s.Run, f, s.Shortfalls)
		said = statement{cause(whole)}
		if said[0] == whole {
			untold = untold[1:]
		}
	}
	if s.Best != nil && s.Best.Config != "" && len(s.configs) > 1 {
		said = append(said, "Apart from that, "+s.choice(*s.Best, 0))
	}
	if others := len(s.Problems) - 1; others > 0 {
		said = append(said, "The run has "+plain.Count(others, "more problem"))
	}
	return said, untold
}

// requirement says at what load a config had to hold the SLO.
func (s *subject) requirement() string {
	switch rate := s.Run.RequiredRate(); {
	case rate > 0:
		return "at the required " + s.rate(rate)
	case len(s.Run.Capacity) > 0:
		return "at any rate"
	case s.Run.SweptSettings():
		return "up to the required " + s.rate(s.Run.Settings.MinRate)
	}
	return "at every required load"
}
