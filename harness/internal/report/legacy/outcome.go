package legacy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
)

// Outcome says whether an exported result is a whole measurement. It is not the verdict on the SLO.
type Outcome struct {
	// Status is Passed if it is, Failed if a request or the server failed, and
	// otherwise Invalid: the load was cut short, left out or cannot be trusted.
	Status  Status `json:"status"`
	Problem string `json:"error,omitempty"` // empty if Status is Passed
}

// A Status is a [result.Outcome] that is written as run.json spells it.
type Status result.Outcome

// The statuses of an export.
const (
	Passed  = Status(result.Passed)
	Failed  = Status(result.Failed)
	Invalid = Status(result.Undecided)
)

// MarshalText returns that spelling.
func (s Status) MarshalText() ([]byte, error) { return []byte(result.Outcome(s).Stored()), nil }

// outcome sums up l, once the format has failed the requests that it cannot use.
func (t *trial) outcome(l *load) Outcome {
	o := Outcome{Status: Passed}
	var problems []string
	switch {
	case l.State != result.Completed:
		o.Status, problems = Invalid, []string{string(l.State) + ": " + l.Reason}
		if t.config.Error != "" {
			o.Status = Failed
		}
	case !l.Decided():
		return Outcome{Invalid, wording.Summary(l.Summary)}
	case len(l.measured) == 0:
		return Outcome{Invalid, "no request was measured"}
	}
	if failed := failures(l.measured); len(failed) > 0 {
		problems = append(problems, describe(failed, len(l.measured), "requests"))
		if l.Decided() { // an interruption also fails the requests in flight
			o.Status = Failed
		}
	}
	o.Problem = strings.Join(problems, "; ")
	return o
}

func failures(records []record.Request) []record.Request {
	return slices.DeleteFunc(slices.Clone(records), func(r record.Request) bool { return r.OK() })
}

func describe(failed []record.Request, of int, what string) string {
	return fmt.Sprintf("%d of %d %s failed, the first with %s: %s", len(failed), of, what, failed[0].Status, failed[0].Error)
}

// reject fails the successful requests in which check finds a fault. The formats ask more of a reply than a run does.
func (l *load) reject(check func(*record.Request) (record.Status, string)) {
	for i := range l.measured {
		if r := &l.measured[i]; r.OK() {
			r.Status, r.Error = check(r)
		}
	}
}

// notes returns what the reader of a fixed-prompt result should know beside its figures.
func (l *load) notes() []string {
	var notes []string
	if failed := failures(l.warmup); len(failed) > 0 {
		notes = append(notes, describe(failed, len(l.warmup), "warm-up requests"))
	}
	hits, reasoned := 0, 0
	for _, r := range l.measured {
		if r.CachedTokens > 0 {
			hits++
		}
		if r.OK() && !r.Answer.Present() {
			reasoned++
		}
	}
	if hits > 0 {
		notes = append(notes, fmt.Sprintf("%d of %d prompts came from the server's cache, wholly or in part", hits, len(l.measured)))
	}
	if reasoned > 0 {
		notes = append(notes, fmt.Sprintf("%d of %d replies held reasoning but no answer", reasoned, len(l.measured)))
	}
	return notes
}
