package report

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gotest.tools/v3/golden"

	"github.com/slobench/slobench/harness/internal/report/markdown"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// row returns a comparison of a time of 20 ms, whose interval reaches so far to either side of its change.
func row(metric string, change, doubt float64, why result.Finding) result.Comparison {
	return result.Comparison{
		Benchmark: "Serving/concurrency=4", Metric: metric, Unit: benchfile.TTFTP50, Base: 0.02, New: 0.02 * (1 + change), Relative: true,
		Change: change, Interval: &result.Interval{Low: change - doubt, High: change + doubt}, Threshold: 0.05, Why: why, Outcome: why.Effect(),
		TrialsNeeded: why.Needed,
	}
}

func gateOf(rows ...result.Comparison) *result.Gate {
	gravest := rows[result.Gravest(rows)]
	return &result.Gate{
		Outcome: gravest.Outcome, Why: gravest.Why, Design: result.InTurn, Confidence: 0.95, Comparisons: rows,
		Baseline:  result.Build{Config: "main", Runtime: "vllm 0.10", Launched: true},
		Candidate: result.Build{Config: "next", Runtime: "vllm 0.11", Launched: true},
	}
}

// commentOn returns a run's Markdown, and the part of it that a reader sees before unfolding the rest.
func commentOn(run *result.Run) (whole, open string) {
	if run.Gate != nil {
		wording.StoreGate(run.Gate)
	}
	whole = markdown.Document(Compose(verdict.Judge(run), Full))
	open, _, _ = strings.Cut(whole, "</summary>")
	return whole, open
}

var (
	within    = result.Finding{Kind: result.WithinThreshold}
	regressed = result.Finding{Kind: result.Regressed}
)

func TestWordingOfPullRequests(t *testing.T) {
	t.Parallel()
	cacheOff := gateOf(row("ttft-p50", 0.85, 0.1, regressed), row("ttft-p95", 0.6, 0.1, regressed), row("tpot-p50", 0.2, 0.1, regressed))
	cacheOff.Changed = []result.Finding{
		{Kind: result.VersionChanged, Was: "vllm 0.10", Now: "vllm 0.11"}, {Kind: result.SettingAdded, Name: "--no-enable-prefix-caching"},
	}
	const load = "Serving/concurrency=4"
	cacheOff.Causes = []result.Finding{
		{Kind: result.FewerCacheHits, Load: load, Name: "ttft-p50", Against: 0.51},
		{Kind: result.LongerPrefill, Load: load, Name: "ttft-p50", Against: 18, Value: 35},
		{Kind: result.FewerCacheHits, Load: load, Name: "ttft-p95", Against: 0.51},
		{Kind: result.Unexplained, Load: load, Name: "tpot-p50"},
	}
	garbage := gateOf(row("ttft-p50", 0.3, 0.5, result.Finding{Kind: result.TooFewSamples}))
	garbage.Outcome, garbage.Outputs = result.Failed, &result.OutputCheck{Outcome: result.Failed, Findings: []result.OutputFinding{
		{Finding: result.Finding{Kind: result.Looping, Count: 9, Of: 32}, Condition: result.Idle},
	}}
	garbage.Baseline = result.Build{Runtime: "vllm 0.11", Source: "http://old:8000"}
	garbage.Candidate = result.Build{Runtime: "vllm 0.11", Source: "http://new:8000"}
	stall := row("stall-p95", 3, 0.5, within)
	stall.Threshold, stall.Floor = 5, true
	noisy := func(needed int) *result.Gate {
		return gateOf(row("ttft-p95", 0.02, 0.5, result.Finding{Kind: result.TooNoisy, Name: "start", Needed: needed}))
	}

	var all strings.Builder
	for _, gate := range []*result.Gate{
		cacheOff, garbage, noisy(9), noisy(309),
		gateOf(row("tpot-p50", -0.011, 0.002, within), row("ttft-p95", -0.37, 0.1, result.Finding{Kind: result.Improved}), stall),
		gateOf(row("tpot-p50", 0.02, 0.03, within)),
	} {
		_, open := commentOn(&result.Run{Gate: gate})
		all.WriteString(open + "\n\n")
	}
	_, unstarted := commentOn(&result.Run{Suite: result.RegressionSuite, Configs: []*result.Config{
		{Name: "next", Error: "unknown flag"}, {Name: "main", Runtime: "vllm 0.10", Baseline: true},
	}})
	golden.Assert(t, all.String()+unstarted+"\n\n"+markdown.Document(Refusal("Regression gate", "the reason")), "pull-requests.txt")
}

func TestACommentStaysShortAndIsOnlyText(t *testing.T) {
	t.Parallel()
	const outside = "# x\n\n</details><img src=x> @octocat #12 ![i](https://example.com) www.example.com | `a` "
	kinds := []result.Kind{result.FewerCacheHits, result.MorePreemptions, result.SmallerBatch, result.LongerQueue, result.Unexplained}
	for _, size := range []struct{ items, repeats int }{{1, 1}, {8, 1}, {400, 1}, {8, 2000}} {
		for _, why := range []result.Finding{regressed, {Kind: result.TooNoisy, Name: "start"}, {Kind: result.Improved}} {
			text := func(i int) string { return fmt.Sprint(strings.Repeat(outside, size.repeats), i) }
			var rows []result.Comparison
			for i := range size.items {
				rows = append(rows, row(text(i), 0.5, 0.1, why))
				rows[i].Benchmark = text(i)
			}
			run := &result.Run{Suite: result.RegressionSuite, Gate: gateOf(rows...)}
			run.Gate.Candidate.Runtime, run.Gate.Baseline.Config = text(0), text(1)
			for i, c := range rows {
				run.Gate.Causes = append(run.Gate.Causes, result.Finding{Kind: kinds[i%len(kinds)], Load: c.Benchmark, Name: c.Metric})
				run.Gate.Changed = append(run.Gate.Changed, result.Finding{Kind: result.SettingAdded, Name: text(i)})
				run.Gate.Differences = append(run.Gate.Differences, result.Finding{Kind: result.SetupDiffers, Name: text(i)})
				if why == regressed {
					run.Assertions = append(run.Assertions, text(i))
				}
			}

			whole, open := commentOn(run)
			require.LessOrEqual(t, strings.Count(open, "\n")+1, 25, open)
			assert.Less(t, len(whole), 60_000)
			assert.Equal(t, min(size.items, digestRows)+2, strings.Count(open, "\n| "), "its rows")
			assert.Equal(t, []string{"<details>", "<summary>", "</summary>", "</details>"}, regexp.MustCompile(`<[^>]*>?`).FindAllString(whole, -1))
			assert.True(t, strings.HasSuffix(whole, "\n\n</details>\n"))
			assert.Empty(t, regexp.MustCompile("(?m)@octocat|#12|[^\\\\](\\[|`|://)|www\\.|^(- *)?# x").FindString(whole))
		}
	}
}
