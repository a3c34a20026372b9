// Package wording makes a sentence of each finding, load and standing. It is the only place that does, and nothing reads them back.
// What it returns holds outside text, and is not escaped.
package wording

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// Finding words a finding of a run, with its subject.
func Finding(run *result.Run, f result.Finding) string {
	if f.Text != "" && f.Load == "" {
		return f.Text
	}
	switch f.Kind {
	case result.GateFailed:
		return run.Gate.Reason
	case result.GateUndecided:
		return "undecided: " + run.Gate.Reason
	case result.CapacityTooLow, result.SearchUndecided:
		return run.Qualify(f.Config, shortSearch(run, f))
	case result.OnlyBurst, result.Stalled, result.Drifted:
		return loadCaveat(run, f)
	}
	text := Clause(f)
	if f.Load != "" {
		text = trialName(f.Load, f.Trial) + ": " + withEvidence(run, f)
	}
	if f.Config != "" {
		text = run.Qualify(f.Config, text)
	}
	return text
}

// withEvidence words a finding on a load, with the figures of the load where they tell more.
func withEvidence(run *result.Run, f result.Finding) string {
	switch f.Kind {
	case result.MissedSLO, result.ClassMissedSLO, result.QueueGrew, result.RequestsFailed:
		if l := run.Load(f.Key()); l != nil {
			return Summary(l.Summary)
		}
		for _, l := range run.Loads { // it is about all trials together
			if l.Config == f.Config && l.Name == f.Load && l.Decided() && !l.Holds() {
				return fmt.Sprintf("%s. In trial %d, %s", Clause(f), l.Trial, Summary(l.Summary))
			}
		}
	case result.LoadUnfinished:
	default:
		if f.Effect() == result.Undecided {
			return noVerdict + Clause(f)
		}
	}
	return Clause(f)
}

func shortSearch(run *result.Run, f result.Finding) string {
	c := run.Capacity[slices.IndexFunc(run.Capacity, func(c result.Capacity) bool { return c.Config == f.Config && c.Trial == f.Trial })]
	if f.Kind == result.CapacityTooLow && c.Required == "" {
		return c.Note
	}
	return Clause(f) + ". " + c.Note
}

func loadCaveat(run *result.Run, f result.Finding) string {
	l := run.Load(f.Key())
	switch s, label := l.Summary, Label(run, f.Key()); f.Kind {
	case result.Stalled:
		return fmt.Sprintf("Stalls: %s, the longest for %v in %s. No limit covers that: set SLOBENCH_STALL_SLO.", Clause(f), f.Latency, label)
	case result.Drifted:
		return fmt.Sprintf("Drift: in %s, the median %s rose from %v to %v. A longer load may miss the SLO.",
			label, s.Drift.Metric, s.Drift.Medians[0], s.Drift.Medians[len(s.Drift.Medians)-1])
	default:
		return "Only a burst was tested at " + label + ": " + Clause(f) +
			". Send more requests, or leave their number unset so that the load can grow."
	}
}

// Clause words a finding without its subject.
func Clause(f result.Finding) string {
	return cmp.Or(f.Text, problem(f), doubt(f), loadNote(f), runNote(f), reason(f), f.Detail, string(f.Kind))
}

func problem(f result.Finding) string {
	switch f.Kind {
	case result.RunInterrupted:
		return "interrupted: " + f.Detail
	case result.ResultsLost:
		return "cannot keep the results: " + f.Detail
	case result.NothingMeasured:
		return "nothing was measured: check that the -run or -bench pattern selects a load, and that at least one load has a verdict"
	case result.BaselineFailed:
		return "the baseline failed, so nothing was shown about the candidate: " + f.Detail
	case result.MissedSLO:
		return fmt.Sprintf("%d of %d requests met the SLO, %d needed", f.Count, f.Of, f.Needed)
	case result.ClassMissedSLO:
		return fmt.Sprintf("in the class %s, only %d of %d requests met the SLO", f.Name, f.Count, f.Of)
	case result.QueueGrew:
		return "the server fell behind: its backlog kept growing, so a longer load would fare worse"
	case result.RequestsFailed:
		return fmt.Sprintf("%d of %d requests failed", f.Count, f.Of)
	case result.AssertionFailed:
		return "an assertion failed: " + f.Detail
	case result.LoadUnfinished:
		return f.Name + ": " + f.Detail
	case result.CapacityTooLow:
		return "the capacity is below the required rate"
	case result.SearchUndecided:
		return "the search could not decide"
	case result.NoConfigHeld:
		return "no config met the requirement"
	case result.NoConfigShown:
		return "no config was shown to meet the requirement"
	case result.GateFailed:
		return "the candidate did worse than the baseline"
	case result.GateUndecided:
		return "the gate cannot tell whether the candidate is worse"
	}
	return ""
}

func doubt(f result.Finding) string {
	switch f.Kind {
	case result.NoRequests:
		return "no request was measured"
	case result.ClientLimit:
		if f.Count == 0 {
			return "the client reached a limit of its own machine, so nothing was shown about the server: " + f.Detail
		}
		return fmt.Sprintf("the client ran out of descriptors or ports for %d requests (%s)", f.Count, f.Detail)
	case result.ClientDelay:
		counts := fmt.Sprintf("between %d and %d requests met the SLO, %d needed", f.Count, f.Most, f.Needed)
		if f.Name != "" {
			counts = fmt.Sprintf("at worst, in the class %s, only %d of %d requests met the SLO", f.Name, f.Count, f.Of)
		}
		return fmt.Sprintf("the client's own lag (up to %v) and late reads (up to %v) could have changed the verdict: %s; "+
			"give the client more CPU", f.Lag, f.Latency, counts)
	case result.BehindSchedule:
		return fmt.Sprintf("the client fell behind its schedule, by %v at the median; give it more CPU or spread it over several machines", f.Lag)
	case result.IdleSlots:
		return fmt.Sprintf("the client did not hold its concurrency: requests left %v late on average, and took %v; give it more CPU",
			f.Lag, f.Latency)
	case result.Buffered:
		return fmt.Sprintf("%d streams arrived in a few large bursts, so TTFT and TPOT are not those of decoding; "+
			"if a gateway is buffering them, turn that off or bypass it", f.Count)
	case result.UnintendedCache:
		return fmt.Sprintf("%d requests were served from the prefix cache, although the workload shares no prefix; "+
			"turn the cache off or look for a gateway that adds a prompt", f.Count)
	case result.RepeatedPrompts:
		return fmt.Sprintf("%d dataset prompts were served whole from the prefix cache, because they had been sent before; "+
			"set SLOBENCH_DATASET_NONCE=1", f.Count)
	case result.ShortReplies:
		return fmt.Sprintf("the replies held only %d of the %d tokens asked for, so the load was far lighter than meant; "+
			"look for a gateway that cuts streams, or set SLOBENCH_IGNORE_EOS=0 if replies are meant to end by themselves", f.Count, f.Of)
	case result.Unstreamed:
		return fmt.Sprintf("%d replies were not streamed, so the %s limit was not tested", f.Count, f.Name)
	case result.SingleEvent:
		return fmt.Sprintf("%d replies came as one token or one event, so the %s limit was not tested; "+
			"if that is the workload, set SLOBENCH_OUTPUT_TOKENS=1", f.Count, f.Name)
	case result.OtherDoubt:
		return cmp.Or(f.Detail, "no reason was stored")
	}
	return ""
}

func loadNote(f result.Finding) string {
	share := fmt.Sprintf("%d of %d", f.Count, f.Of)
	switch f.Kind {
	case result.NearPass:
		return "a near pass: " + near(f)
	case result.NearMiss:
		return "a near miss: " + near(f)
	case result.TierUndecided:
		return fmt.Sprintf("no verdict at TPOT %v, because the client's own lag and late reads could have changed it", f.Latency)
	case result.WeakGroup:
		text := "in " + f.Name + ", only " + share + " requests met the SLO"
		if f.Most > 0 {
			text += fmt.Sprintf(", and %d more turns or classes were below the pass rate", f.Most)
		}
		return text
	case result.ClassNotDrawn:
		return "no request of the class " + f.Name + " was drawn, so its SLO was not tested; send more requests"
	case result.NoTokenCount:
		return "the server counted no tokens for its embeddings or rerank requests, so there is no figure for tokens a second"
	case result.Waited:
		return fmt.Sprintf("requests waited before they were sent: p95 %v, of which the client's own lag is up to %v", f.Latency, f.Lag)
	case result.OverlappingTurns:
		return share + " requests were turns whose time came before the last reply of their session had ended; " +
			"the time until then counts as their wait"
	case result.LateReads:
		return "TTFT is only an upper bound for " + share + " requests, whose first token was read late"
	case result.SomeBuffered:
		return share + " streams arrived in a few large bursts, which lowers their TPOT"
	case result.SomeRepeated:
		return share + " prompts were served whole from the prefix cache; SLOBENCH_DATASET_NONCE=1 prevents that"
	case result.EarlyEnds:
		return share + " replies ended before the asked length; real lengths are counted"
	case result.EstimatedTPOT:
		return "the TPOT of " + share + " replies is an estimate: their events held several tokens, " +
			"and the stream did not count those of the first"
	case result.EstimatedLengths:
		return share + " output lengths are estimated by counting events"
	case result.OutsideTimings:
		return "the server's own timings cover less than half of the time of " + share + " requests; " +
			"the rest went to queueing, loading or the network"
	case result.CacheHits:
		return fmt.Sprintf("%.0f%% of prompt tokens came from the prefix cache", 100*float64(f.Count)/float64(max(1, f.Of)))
	case result.ReasoningOnly:
		return "some replies held reasoning but no answer text"
	case result.Unstamped:
		return fmt.Sprintf("reads that had no kernel timestamp, and were timed by the client: %d", f.Count)
	case result.Retried:
		return share + " requests had to be sent again, and only the last attempt is timed"
	}
	return ""
}

func near(f result.Finding) string {
	low, high := verdict.Wilson(f.Count, f.Of)
	return fmt.Sprintf("%d of %d requests met the SLO, and the true share may be %.0f%% to %.0f%% (95%% interval)",
		f.Count, f.Of, 100*low, 100*high)
}

func runNote(f result.Finding) string {
	switch f.Kind {
	case result.OnlyBurst:
		return "too short to show that the server keeps that rate up"
	case result.ShortEvidence:
		return "This result rests on " + plain.Count(f.Count, "short load") + ", and a short load can hold a rate that the server cannot keep up."
	case result.HurriedSearch:
		return "The search had too little time to confirm its rate, which may be too high. Raise SLOBENCH_SEARCH_BUDGET and any cap on the run."
	case result.Stalled:
		return plain.Count(f.Count, "request") + " froze in mid-stream for a second or more"
	case result.Drifted:
		return "its latency kept rising"
	case result.UnsentRows:
		return plain.Count(f.Count, "row") + " of the trace could not be sent"
	case result.MissingRows:
		return fmt.Sprintf("the file holds %d of its %d requests, so it did not hold", f.Of-f.Count, f.Of)
	case result.TwinConfigs:
		return fmt.Sprintf("The load could not tell configs apart: %d configs give only %s. Identical in every request: %s.",
			f.Of, plain.Count(f.Count, "distinct result"), f.Name)
	case result.IdleLimit:
		return fmt.Sprintf("Loads of %s never exceed %s, so they cannot show what that limit does. Send more requests in each load.",
			plain.Count(f.Count, "request"), f.Name)
	case result.Uncompared:
		return "Not in the baseline, so not compared: " + f.Name
	case result.SidesDiffer:
		return "Note: " + f.Detail
	case result.SpeedOnly:
		return "Only speed was compared, so a server that answers wrongly could pass."
	case result.WeakOutputs:
		return "Outputs were compared without log-probabilities, so subtle damage could pass."
	case result.Capped:
		return f.Detail + ", so some loads were left out, and the server may hold more than the result shows"
	case result.Unsampled:
		return f.Detail + " before its outputs were sampled"
	case result.Resent:
		return f.Name + " has changed since it was stored, so it was sent again; its old records are in " + result.DiscardedFile
	case result.Reused:
		return "nothing was sent this time: these results were measured on " + f.Detail
	case result.ClockSkew:
		return fmt.Sprintf("%d shards shared each load. Their clocks differed from shard 0's by up to %v, measured to within %v. "+
			"Start times were corrected for any difference larger than that error. Latencies are not affected", f.Count, f.Lag, f.Latency)
	case result.UnusedSetting:
		return f.Name + " is not used here: " + f.Detail
	}
	return ""
}

// Clauses words each finding without its subject.
func Clauses(findings []result.Finding) (texts []string) {
	for _, f := range findings {
		texts = append(texts, Clause(f))
	}
	return texts
}

// Problem is [Finding] for one of a judgement's problems. If no config met the requirement, a line on each follows.
func Problem(run *result.Run, f result.Finding, shortfalls []result.Finding) string {
	lines := []string{Finding(run, f)}
	if f.Kind == result.NoConfigHeld || f.Kind == result.NoConfigShown {
		lines[0] += ":"
		told := map[string]bool{}
		for _, s := range shortfalls {
			if s.Trial == f.Trial && !told[s.Config] {
				told[s.Config] = true
				lines = append(lines, Finding(run, s))
			}
		}
	}
	return strings.Join(lines, "\n")
}
