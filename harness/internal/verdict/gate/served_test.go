package gate

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	bf "github.com/slobench/slobench/harness/internal/result/benchfile"
)

type figures = map[string]float64

// served returns ten trials of a server, over five starts, with some figures changed. Its times scatter a little.
func served(changes ...figures) bf.File {
	all := figures{
		bf.TTFTP50: .1, bf.TTFTP95: .2, bf.TTFTP99: .4, bf.TPOTP50: .02, bf.TPOTP95: .02, bf.TPOTP99: .02,
		bf.PromptLength: 1064, bf.ReplyLength: 400, bf.Replies: 64, bf.Failures: 0,
	}
	for _, change := range changes {
		maps.Copy(all, change)
	}
	f := bf.File{Config: []bf.Pair{{Key: bf.KeyEndpoint, Value: "live"}}, Comments: []bf.Pair{{Key: bf.KeyDefinitions, Value: "3"}}}
	for trial, noise := range steady(1) {
		r := bf.Result{Name: "S", Start: 1 + trial%5}
		for _, unit := range slices.Sorted(maps.Keys(all)) {
			value := all[unit]
			if timeUnit.MatchString(unit) {
				value *= noise
			}
			r.Values = append(r.Values, bf.Value{Value: value, Unit: unit})
		}
		f.Results = append(f.Results, r)
	}
	return f
}

// failing makes so many requests fail in the first trials of f.
func failing(f bf.File, counts ...float64) bf.File {
	for trial, count := range counts {
		for i, v := range f.Results[trial].Values {
			f.Results[trial].Values[i].Value += map[string]float64{bf.Failures: count, bf.Replies: -count}[v.Unit]
		}
	}
	return f
}

func startedOnce(f bf.File) bf.File {
	for i := range f.Results {
		f.Results[i].Start = 0
	}
	return f
}

func TestWhatAServerDid(t *testing.T) {
	t.Parallel()
	faster, varied := figures{bf.TTFTP50: .05}, figures{bf.ReplySpread: 300}
	tools := figures{bf.ToolEndRatio: 1, bf.ToolCallRatio: 1}
	mix := figures{"chat:ttft-p50-sec": .101, "chat:replies": 19, "rare:ttft-p50-sec": .1, "rare:replies": 1}
	older := served()
	older.Comments = nil
	otherBody := func(f bf.File, digest string) bf.File {
		f.Record(bf.Setup, "S", bf.Pair{Key: "extra-body", Value: digest})
		return f
	}
	for _, tc := range []struct {
		name       string
		base, next bf.File
		thresholds string
		why        result.Kind
		metric     string // that decides, unless it passes
	}{
		{"unchanged", served(tools, mix), served(tools, mix), "", result.WithinThreshold, ""},

		{"images are dropped", served(), served(faster, figures{bf.PromptLength: 64}), "", result.WorkShifted, "prompt-tokens"},
		{"a tenth of each prompt is", served(), served(figures{bf.PromptLength: 950}), "", result.WorkShifted, "prompt-tokens"},
		{"on purpose", served(), served(figures{bf.PromptLength: 64}), "prompt-tokens=off", result.WithinThreshold, ""},
		{"replies end early", served(), served(figures{bf.ReplyLength: 40}), "", result.WorkShifted, "reply-tokens"},
		{"all by a quarter", served(), served(figures{bf.ReplyLength: 300}), "", result.WorkShifted, "reply-tokens"},
		{"as other near-ties could make them", served(varied), served(varied, figures{bf.ReplyLength: 350}), "", result.LengthsUnlike, ""},
		{"which is allowed", served(varied), served(varied, figures{bf.ReplyLength: 350}), "reply-tokens=20%", result.WithinThreshold, ""},
		{"tool calls become text", served(tools), served(figures{bf.ToolCallRatio: 1}), "", result.WorkShifted, "tool-end-ratio"},
		{"the answer becomes reasoning", served(figures{bf.ReasoningRatio: .4}), served(figures{bf.ReasoningRatio: 1}), "",
			result.WorkShifted, "reasoning-ratio"},
		{"a few replies end otherwise", served(figures{bf.NaturalEndRatio: .5}), served(figures{bf.NaturalEndRatio: .6}), "",
			result.WithinThreshold, ""},
		{"a baseline that states no shares", older, served(tools), "", result.WithinThreshold, ""},
		{"another request", otherBody(served(tools), "a"), otherBody(served(), "b"), "", result.WithinThreshold, ""},

		{"one class is slower", served(mix), served(mix, figures{"chat:ttft-p50-sec": .403}), "", result.Regressed, "chat:ttft-p50"},
		{"by a tenth", served(mix), served(mix, figures{"chat:ttft-p50-sec": .112}), "", result.Regressed, "chat:ttft-p50"},
		{"its metric is off", served(mix), served(mix, figures{"chat:ttft-p50-sec": .403}), "ttft-p50=off", result.WithinThreshold, ""},
		{"one request of a class varies", served(mix), served(mix, figures{"rare:ttft-p50-sec": .12}), "", result.WithinThreshold, ""},
		{"unless it is named", served(mix), served(mix, figures{"rare:ttft-p50-sec": .12}), "rare:ttft-p50=5%",
			result.Regressed, "rare:ttft-p50"},

		{"the slowest requests wait", served(), served(figures{bf.TTFTP99: 1}), "", result.Regressed, "ttft-p99"},
		{"or pause", served(), served(figures{bf.TPOTP99: .03}), "", result.Regressed, "tpot-p99"},
		{"by a hiccup", served(), served(figures{bf.TTFTP99: .49}), "", result.WithinThreshold, ""},
		{"in too few requests", served(figures{bf.Replies: 16}), served(figures{bf.Replies: 16, bf.TTFTP99: 1}), "", result.WithinThreshold, ""},

		{"one request fails", served(), failing(served(), 1), "", result.WithinThreshold, ""},
		{"where none may", served(), failing(served(), 1), "failed-reqs=0", result.NewFailures, "failed-reqs"},
		{"some fail on both sides", failing(served(), repeat(1, 10)...), failing(served(), repeat(1, 10)...), "", result.WithinThreshold, ""},
		{"a few more fail", served(), failing(served(), 1, 1, 1, 1), "", result.MayFailMore, "failed-reqs"},
		{"many more fail", failing(served(), 1), failing(served(), repeat(2, 10)...), "", result.FailsMoreOften, "failed-reqs"},
		{"one batch is lost", served(), failing(served(), 20), "", result.MayFailMore, "failed-reqs"},
		{"both are broken", failing(served(), repeat(20, 10)...), failing(served(), repeat(20, 10)...), "", result.BothSidesFail, "failed-reqs"},

		{"a little slower than one run", startedOnce(served()), served(figures{bf.TPOTP50: .022}), "", result.MayBeRestart, "tpot-p50"},
		{"much slower than one run", startedOnce(served()), served(figures{bf.TPOTP50: .024}), "", result.Regressed, "tpot-p50"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			v, err := compare(t, tc.base, tc.next, tc.thresholds)
			require.NoError(t, err)
			assert.Equal(t, tc.why, v.Why.Kind)
			assert.Equal(t, result.Finding{Kind: tc.why}.Effect(), v.Outcome)
			if tc.metric != "" {
				assert.Equal(t, tc.metric, v.Decider().Metric)
			}
			for _, c := range v.Comparisons {
				assert.NotEqual(t, result.Improved, c.Why.Kind, "doing less is no improvement")
			}
		})
	}
}

func TestEachGateHasItsOwnSaturatingLoad(t *testing.T) {
	t.Parallel()
	v, err := compare(t, named(served(), "S", "S/saturation=32"), named(served(), "S", "S/saturation=64"), "")
	require.NoError(t, err)
	assert.Equal(t, []result.Kind{result.Unsaturated}, kinds(v.Differences))
	assert.Equal(t, []string{"S/saturation=64"}, v.Uncompared)
}
