package predict

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/samber/lo"
	"gonum.org/v1/gonum/stat"

	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// Longest returns the load with the most prompt tokens, or an empty one. Where lengths differ, the most requests may be the easiest.
func Longest(loads []Load) Load {
	tokens := func(r record.Request) int { return max(1, r.InputTokens, r.AskedInput) }
	return lo.MaxBy(loads, func(a, b Load) bool { return lo.SumBy(a.Records, tokens) > lo.SumBy(b.Records, tokens) })
}

// Source returns the lengths of l's requests over and over, except for a length that the class sets.
// It is for traffic that only its records describe, such as a dataset's.
func (l Load) Source(lengths workload.Class) (workload.Source, error) {
	s := repeated{lengths: lengths, load: l.Name}
	var previous *record.Request
	for i := range l.Records {
		r := &l.Records[i]
		if !r.OK() || max(r.InputTokens, r.AskedInput) <= 0 {
			continue
		}
		c := callOf(r)
		turn := workload.Request{Class: r.Class, InputTokens: r.AskedInput, OutputTokens: c.Output}
		if previous != nil && previous.Index == r.Index {
			turn.Messages = prompt(max(1, c.Prompt-previous.InputTokens-previous.OutputTokens))
			s.scripts[len(s.scripts)-1].Turns = append(s.scripts[len(s.scripts)-1].Turns, turn)
		} else {
			turn.Messages = prompt(c.Prompt)
			s.scripts = append(s.scripts, workload.Script{Turns: []workload.Request{turn}})
		}
		previous = r
	}
	if s.scripts == nil {
		return nil, errors.New("the run's records do not give the lengths of its requests")
	}
	var err error
	classes := lengths.Over([]workload.Class{{Input: workload.Fixed(1), Output: workload.Fixed(1)}})
	s.drawn, err = workload.NewMix(context.Background(), classes, DefaultSeed)
	return s, err
}

func prompt(tokens int) []workload.Message {
	return []workload.Message{{Role: workload.User, Segments: []workload.Segment{{Tokens: tokens}}}}
}

type repeated struct {
	load    string
	scripts []workload.Script
	lengths workload.Class
	drawn   *workload.Mix // from lengths
}

func (s repeated) Script(nonce uint64, index int) workload.Script {
	turns, drawn := slices.Clone(s.scripts[index%len(s.scripts)].Turns), s.drawn.Script(nonce, index).Turns[0]
	for i := range turns {
		if !s.lengths.Input.IsZero() {
			turns[i].InputTokens, turns[i].Messages = drawn.InputTokens, drawn.Messages
		}
		if !s.lengths.Output.IsZero() {
			turns[i].OutputTokens = drawn.OutputTokens
		}
	}
	return workload.Script{Turns: turns}
}

func (s repeated) Traits() workload.Traits {
	description := "the lengths of the measured requests"
	if !s.lengths.Input.IsZero() {
		description += ", but " + s.lengths.Input.String() + " in"
	}
	if !s.lengths.Output.IsZero() {
		description += ", but " + s.lengths.Output.String() + " out"
	}
	var notes []string
	if s.lengths.Input.IsZero() || s.lengths.Output.IsZero() {
		notes = []string{"The lengths that no flag sets are those of the load " + s.load + "."}
	}
	return workload.Traits{Description: description, Notes: notes, Destinations: []workload.Destination{{}}}
}

// EndingEarly returns a source whose replies end as far short of the length asked for as l's did.
// If those did not, it is the source itself.
func (l Load) EndingEarly(source workload.Source) workload.Source {
	const whole = 0.95
	var shares []float64
	for i := range l.Records {
		if r := &l.Records[i]; r.OK() && r.AskedOutput > 0 && r.OutputTokens > 0 {
			shares = append(shares, min(1, float64(r.OutputTokens)/float64(r.AskedOutput)))
		}
	}
	if shares == nil || stat.Mean(shares, nil) > whole {
		return source
	}
	shorten := func(r *workload.Request, index, turn int) {
		r.OutputTokens = max(1, int(math.Round(float64(r.OutputTokens)*shares[(index+turn)%len(shares)])))
	}
	return workload.Edited(source, shorten, fmt.Sprintf("Replies end as early as they did in the run, at %.0f%% of their limit on average.",
		100*stat.Mean(shares, nil)))
}
