package wording

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"text/template"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// Phrases that several clauses share.
const (
	needsSamples = "{{if hopeless .}}, and more {{.Name}}s are unlikely to help{{else}}: needs about {{count .Needed .Name}} a side{{end}}"
	needsRuns    = `{{if .Needed}}: needs {{count .Needed "more run"}}{{end}}`
	fewRuns      = "too few runs, {{.Count}} of {{.Of}}" + needsRuns
	failureRates = share + "requests failed, against {{whole .Against}} of {{.Most}} in the baseline"
	restarts     = ", so the gate cannot tell a real change from the variation between restarts"
	meanLength   = "the {{.Name}} of {{.Load}} have a mean of "
	sideLengths  = meanLength + "{{length .Against}} tokens in the baseline and {{length .Value}} in the new run"
	runLengths   = meanLength + "{{length .Value}} tokens, against {{length .Against}} before"
	share        = "{{.Count}} of {{.Of}} "
	metSLO       = share + "requests met the SLO"
	inPool       = "{{with .Name}}in {{.}}, {{end}}" + metSLO
	near         = inPool + ", and the true share may be {{interval .Count .Of}} (95% interval)"
	classMissed  = "in the class {{.Name}}, only " + metSLO
	untested     = ", so the {{.Name}} limit was not tested"
	said         = "{{.Detail}}"
	replies      = share + "replies "
	noTie        = ", and no near tie between two tokens explains it"
	allowed      = ", where {{small .Against}} is allowed"
	sameAPI      = "; give both the same SLOBENCH_API"
	poor         = "Predictions from {{.Name}} were poor, since "
	servedLength = "a mean of {{figure .Value}} tokens, where {{figure .Against}} were asked for"
	// Only a run of an earlier release has a margin.
	margin = ". So Tune left out {{if .Against}}only configs that would lose even at {{percent .Against}} above their prediction" +
		"{{else}}no config on their account{{end}}."
)

// clauses holds a template of a [result.Finding] for each kind.
var clauses = map[result.Kind]string{
	result.RunInterrupted: "interrupted: " + said,
	result.BadInput:       said,
	result.Aborted:        said,
	result.OutOfBudget:    said,
	result.ResultsLost:    "cannot keep the results: " + said,
	result.ShardLost:      said,
	result.MayHaveDied:    "requests failed, and the server may have died: {{.Detail}}. See its log, and start a new run",
	result.NothingMeasured: "nothing was measured: check that the -run or -bench pattern selects a load, " +
		"and that at least one load has a verdict",
	result.TestFailed: said,

	result.ServerFailed:    said,
	result.BaselineFailed:  "the baseline failed, so nothing was shown about the candidate: " + said,
	result.MissedSLO:       inPool + ", {{.Needed}} needed",
	result.ClassMissedSLO:  classMissed,
	result.QueueGrew:       "the server fell behind: its backlog kept growing, so a longer load would fare worse",
	result.RequestsFailed:  share + "requests failed",
	result.AssertionFailed: "an assertion failed: " + said,
	result.LoadUnfinished:  "{{.Name}}: " + said,
	result.CapacityTooLow:  "the capacity is below the required rate",
	result.SearchUndecided: "the search could not decide",
	result.NotSized: "no deployment was sized, since the replies had " + servedLength + "; use a route on which the server can be " +
		"made to write that many (see SLOBENCH_API), or set SLOBENCH_IGNORE_EOS=0 if replies are meant to end by themselves",
	result.NoConfigHeld:  "no config met the requirement",
	result.NoConfigShown: "no config was shown to meet the requirement",
	result.GateFailed:    "the candidate did worse than the baseline",
	result.GateUndecided: "the gate cannot tell whether the candidate is worse",

	result.OutageTooLong: "no request got any output for {{seconds .Latency}}, where {{seconds .Lag}} is allowed",
	result.TooManyCut:    `{{count .Count "stream"}} broke, where {{or .Most "none"}} may`,
	result.SlowRecovery:  "the SLO held again only after {{seconds .Latency}}, where {{seconds .Lag}} is allowed",
	result.NoRecovery:    "the SLO had to hold again within {{seconds .Lag}}, and still did not after {{seconds .Latency}}",
	result.SteadyGrowth: growing + `, steadily, and had not levelled off after {{time .Latency.Duration}}` +
		`{{if eq .Name "memory"}}; if that is a cache, bound it or soak until it is full{{end}}`,
	result.GrowthSlowing: growing + ", but was slowing; a soak twice as long would show whether it levels off",
	result.CacheMayFill: growing + ", which may be llama-server's prompt cache; " +
		"start it with a --cache-ram that fills in the first half of the soak, or with 0",
	result.GrowthUnclear: growing + ", which may be chance or a server that is settling; a soak twice as long would tell more",
	result.SoakTooShort: `{{if .Count}}the server restarted {{count .Count "time"}}, and ran{{else}}the soak lasted{{end}} for only ` +
		"{{time .Latency.Duration}}{{if .Count}} at a stretch{{end}}; it takes {{time .Lag.Duration}} to tell growth from warming up",
	result.SoakRestarted: `the server restarted {{count .Count "time"}} during the soak, which takes back what has leaked; ` +
		"find out why from its log",
	result.MissesGrew: "more and more requests failed or missed the SLO: {{percent .Against}} in the first quarter of the soak, " +
		"and {{percent .Value}} in the last",
	result.SoakSparse: `the server's {{.Name}} is unknown for too much of the soak; ` +
		`{{if eq .Name "memory"}}its metric must answer throughout, for each replica{{else}}it takes more successful requests{{end}}`,
	result.SoakUnfinished: "the soak was stopped after {{time .Latency.Duration}} for a failure that does not stand; run it again",
	result.CancelledHeld: "the server did not let cancelled requests go: after {{.Count}} were cancelled, " +
		"its metrics showed {{figure .Value}} more requests, on average, than the client had open",
	result.CancelledServed: "the server did not let cancelled requests go: " +
		"by its metrics, it still did {{percent .Value}} of the work that the {{.Count}} of them had left",
	result.SlowAfterCancel: "the server was slower after {{.Count}} requests were cancelled: " +
		"{{.Name}} was {{figure .Value}} times that of the phase {{.Was}}",
	result.TooFewCancelled: `only {{count .Count "request"}} could be cancelled, and it takes {{.Needed}} to show that the server ` +
		"lets them go; lengthen the phase or the replies",
	result.CancelledTooShort: "the server seems to have done {{percent .Value}} of the work that the cancelled requests had left, " +
		"but at {{seconds .Latency}} each it may just be late to notice; raise SLOBENCH_OUTPUT_TOKENS, or lengthen the phase",
	result.ReleaseUnseen: "{{.Count}} requests were cancelled, and " + NeedsEvidence,
	result.TakenOver: "{{.Count}} of its {{.Of}} requests were still open when a later phase disturbed the server, " +
		"and the rest do not decide it; make the phase several times as long as a reply",
	result.OutageUnseen: "requests failed during {{seconds .Latency}} without any output, and too few were sent to show that the server " +
		"was down for no more than the {{seconds .Lag}} that is allowed; raise the rate",
	result.ActionFailed: "the action of the phase {{.Name}} failed, so the scenario was stopped: " + said,
	result.ActionUnfinished: "the action of the phase {{.Name}} had not ended when the scenario did, so its effect was not seen in full; " +
		"lengthen the scenario, or shorten the action: " + said,

	result.NoRequests: "no request was measured",
	result.ClientLimit: "{{if .Count}}the client ran out of descriptors or ports for {{.Count}} requests ({{.Detail}}){{else}}" +
		"the client reached a limit of its own machine, so nothing was shown about the server: {{.Detail}}{{end}}",
	result.ClientDelay: "the client's own lag (up to {{.Lag}}) and late reads (up to {{.Latency}}) could have changed the verdict: " +
		"{{if .Name}}at worst, " + classMissed + "{{else}}between {{.Count}} and {{.Most}} requests met the SLO, {{.Needed}} needed{{end}}" +
		"; give the client more CPU",
	result.BehindSchedule: "the client fell behind its schedule, by {{.Lag}} at the median; " +
		"give it more CPU or spread it over several machines",
	result.IdleSlots: "the client did not hold its concurrency: requests left {{.Lag}} late on average, and took {{.Latency}}; " +
		"give it more CPU",
	result.Buffered: "{{.Count}} streams arrived in a few large bursts, so TTFT and TPOT are not those of decoding; " +
		"if a gateway is buffering them, turn that off or bypass it",
	result.UnintendedCache: "{{.Count}} requests were served from the prefix cache, although the workload shares no prefix; " +
		"turn the cache off or look for a gateway that adds a prompt",
	result.RepeatedPrompts: "{{.Count}} dataset prompts were served whole from the prefix cache, because they had been sent before; " +
		"set SLOBENCH_DATASET_NONCE=1",
	result.ShortReplies: "the replies held only {{.Count}} of the {{.Of}} tokens asked for, so the load was far lighter than meant; " +
		"look for a gateway that cuts streams, or set SLOBENCH_IGNORE_EOS=0 if replies are meant to end by themselves",
	result.Unstreamed: "{{.Count}} replies were not streamed" + untested,
	result.SingleEvent: "{{.Count}} replies came as one token or one event" + untested +
		"; if that is the workload, set SLOBENCH_OUTPUT_TOKENS=1",
	result.Overcounted: "the server counted far more tokens than it streamed in {{.Count}} replies, so their TPOT is unknown; " +
		"have it stream token ids or running counts, or set SLOBENCH_TPOT_SLO=none",
	result.SharedServer: "the server had other clients (stop them, or set SLOBENCH_METRICS=0 to ignore them)" + trafficSigns,
	result.OtherDoubt:   `{{or .Detail "no reason was stored"}}`,

	result.AllowanceEmptying: "a rate limit's allowance kept falling: {{.Name}} was down to {{whole .Value}}, " +
		"which would last about {{figure .Latency.Seconds}} s at this rate",

	result.TooClose:      inPool + ", which is too close to {{share .Value}} to tell how the long run would go",
	result.Unsteady:      "the server had not settled after {{.Of}} requests: its queue was still growing or wandering",
	result.Drifting:      "the server had not settled: its median {{.Name}} rose from {{.Lag}} to {{.Latency}}",
	result.ClassUntested: "the class {{.Name}} had too few requests to judge, {{.Of}}, of which {{.Count}} met the SLO",
	result.ClassUnsent:   "none of its {{.Of}} requests was of the class {{.Name}}, so that was not tested; send more requests",

	result.NearPass: "a near pass: " + near,
	result.NearMiss: "a near miss: " + near,
	result.TierUndecided: "no verdict at TPOT {{.Latency}}, because " +
		"{{if .Count}}replies that have no TPOT{{else}}the client's own lag and late reads{{end}} could have changed it",
	result.WeakGroup:     "in {{.Name}}, only " + metSLO + "{{with .Most}}, and {{.}} more turns or classes were below the pass rate{{end}}",
	result.ClassNotDrawn: "no request of the class {{.Name}} was drawn, so its SLO was not tested; send more requests",
	result.NoTokenCount:  "the server counted no tokens for its embeddings or rerank requests, so there is no figure for tokens a second",
	result.Waited:        "requests waited before they were sent: p95 {{.Latency}}, of which the client's own lag is up to {{.Lag}}",
	result.OverlappingTurns: share + "requests were turns whose time came before the last reply of their session had ended; " +
		"the time until then counts as their wait",
	result.LateReads:       "TTFT is only an upper bound for " + share + "requests, whose first token was read late",
	result.SomeBuffered:    share + "streams arrived in a few large bursts, which lowers their TPOT",
	result.SomeOvercounted: replies + "have no TPOT, because the server counted far more tokens than it streamed",
	result.WholeCalls:      replies + "were a tool call in one piece, which has no TPOT and is judged by when it came",
	result.SomeRepeated:    share + "prompts were served whole from the prefix cache; SLOBENCH_DATASET_NONCE=1 prevents that",
	result.EarlyEnds:       replies + "ended before the asked length; real lengths are counted",
	result.EstimatedTPOT: "the TPOT of " + replies + "is an estimate: their events held several tokens, " +
		"and the stream did not count those of the first",
	result.EstimatedLengths: share + "output lengths are estimated by counting events",
	result.OutsideTimings: "the server's own timings cover less than half of the time of " + share + "requests; " +
		"the rest went to queueing, loading or the network",
	result.CacheHits:      "{{percent (ratio .Count .Of)}} of prompt tokens came from the prefix cache",
	result.ReasoningOnly:  "some replies held reasoning but no answer text",
	result.Unstamped:      "reads that had no kernel timestamp, and were timed by the client: {{.Count}}",
	result.Retried:        share + "requests had to be sent again, and only the last attempt is timed",
	result.OtherTraffic:   "the server had traffic that is not this load's, so it may be faster than these figures show" + trafficSigns,
	result.UnreportedHits: unreportedHits,
	result.UnevenShares: "the replica {{.Name}} did {{percent .Value}} of the work, where an even share is {{percent .Against}}; " +
		"look at the router's weights and at what it routes on",
	result.PartialMetrics: "{{if .Count}}the metrics of the named replicas did not cover a whole load, so they are left out of it: " +
		"check that SLOBENCH_REPLICAS, or the config's replicas, has the own address of every replica, once{{else}}" +
		"the metrics at the server's URL seem to be those of one replica of several, so they are left out: " +
		"list the replicas' own addresses in SLOBENCH_REPLICAS, or in the config's replicas{{end}}",

	result.NoLimit: "no limit was given, so the imported loads are not judged: give one to slobench rank, such as --ttft-slo 500ms",
	result.HiddenWait: "the tool kept at most {{.Count}} requests in flight and did not record how long others waited: " +
		"measure without that cap",
	result.Unlisted: "{{.Count}} of {{.Of}} results list no requests and cannot be judged, such as {{.Detail}}: import only those that do",
	result.GPUsUnknown: "Not every result states its GPUs, so each config counts as one. " +
		"Import them with --gpus, or with names such as tp4_dp2.json.",
	result.OnlyBurst: "too short to show the long run",
	result.ShortEvidence: `No winner rests on {{count .Count "load"}} of fixed length that held, but did not show the long run. ` +
		"A load whose length is left unset runs until it does.",
	result.HurriedSearch: "The search had too little time to confirm its rate, which may be too high. " +
		"Raise SLOBENCH_SEARCH_BUDGET and any cap on the run.",
	result.ServedLength: "These rates are for replies with " + servedLength + ". No cost is given for them.",
	result.Stalled:      `{{count .Count "request"}} froze in mid-stream for a second or more`,
	result.HadOutage:    "no request got any output for {{seconds .Latency}}",
	result.CutStreams:   `{{count .Count "stream"}} broke`,
	result.Drifted:      "its latency kept rising",
	result.UnsentRows:   `{{count .Count "row"}} of the trace could not be sent`,
	result.MissingRows:  "the file lacks {{.Count}} of its {{.Of}} requests, so it did not hold",
	result.TwinConfigs: `The load could not tell configs apart: {{.Of}} configs give only {{count .Count "distinct result"}}. ` +
		"Identical in every request: {{.Name}}.",
	result.IdleLimit: `Loads of {{count .Count "request"}} never exceed {{.Name}}, so they cannot show what that limit does. ` +
		"Send more requests in each load.",
	result.Uncompared: "Not in the baseline, so not compared: {{.Name}}",
	result.Unsaturated: "{{if .Detail}}The baseline was not loaded fully, since {{.Detail}} at a concurrency of {{.Count}}. " +
		"So a loss of capacity could pass.{{else}}No load that saturates the stored baseline was compared, so a loss of capacity could pass. " +
		"Launch both versions, or store a baseline with a high SLOBENCH_CONCURRENCY.{{end}}",
	result.SidesDiffer: "Note: " + said,
	result.SpeedOnly:   "Only speed was compared, so a server that answers wrongly could pass.",
	result.WeakOutputs: "Outputs were compared without log-probabilities, so subtle damage could pass.",

	result.Capped:    said + ", so some loads were left out, and the server may hold more than the result shows",
	result.Unsampled: said + " before its outputs were sampled",
	result.Resent:    "{{.Name}} has changed since it was stored, so it was sent again; its old records are in " + result.DiscardedFile,
	result.Reused:    "nothing was sent this time: these results were measured on " + said,
	result.ClockSkew: "{{.Count}} shards shared each load. Their clocks differed from shard 0's by up to {{.Lag}}, measured to within " +
		"{{.Latency}}. Start times were corrected for any difference larger than that error. Latencies are not affected",
	result.UnusedSetting: "{{.Name}} is not used here: " + said,
	result.Remark:        said,

	result.WithinThreshold: "within its threshold",
	result.Improved:        "improved",
	result.ExactWithin:     "exact",
	result.DriftWithin:     "a gradual drift",
	result.Regressed:       "over its threshold",
	result.ExactWorse:      "exact",
	result.DriftWorse:      "a gradual drift",
	result.NewFailures:     `{{.Count}} failed in {{count .Of "trial"}}`,
	result.FailsMoreOften:  failureRates,
	result.MayFailMore:     failureRates + ", which is too few to tell whether they fail more often",
	result.WorkShifted:     "although both sides were sent the same requests",
	result.MayBeRestart:    "which a restart could explain: store a baseline of three or more starts, or launch both versions",
	result.BothSidesFail:   "requests fail on both sides",
	result.TooFewSamples:   "too few {{.Name}}s: has {{.Of}} and {{.Count}}, needs {{.Needed}} a side",
	result.NotSignificant:  "over the threshold but not significant" + needsSamples,
	result.TooNoisy:        "too noisy to rule out twice the threshold" + needsSamples,
	result.EveryRunFails:   "requests have failed from the first run on",
	result.TooFewRuns:      fewRuns,
	result.NoisySeries:     "too noisy to rule out twice the threshold" + needsRuns,
	result.MayBeChance:     "which may be chance: needs at least 1 more run",
	result.MayBeMended:     `but the latest runs look better again: needs at least {{count .Needed "more run"}}`,
	result.NotInLastRun:    "missing from the last {{if gt .Count 1}}{{.Count}} runs{{else}}run{{end}}",
	result.LastRunUnlike:   "but the last run cannot be compared",
	result.OnlyFirstRun:    "but only the first run was better, which may have been luck",
	result.Unsettled:       "but its setup changed before more runs could settle that",
	result.Unmended:        "and not made up for since its setup changed",
	result.NewSeries:       "new, with " + fewRuns,
	result.Replaced:        "another setup has replaced it",
	result.Discontinued:    "no longer measured",

	result.LengthsUnlike: sideLengths + ", so their speeds may not be comparable",
	result.ComparisonCut: "the comparison was cut short",
	result.LengthsChanged: "since {{.Run}}, " + runLengths +
		", so its speed cannot be compared: find out why, or name only the runs since then",
	result.LastLengthsUnlike: "in {{.Run}}, " + runLengths + ", so its speed may not be comparable",
	result.FellToZero: "in {{.Run}}, {{.Name}} of {{.Load}} fell to {{.Value}}, which means that it was not measured; " +
		"if that is intended, set the threshold {{.Name}}=off",
	result.LastRunUnusable: "the last run cannot be judged, so 1 more run is needed",
	result.LastRunFailed:   "the last run, {{.Run}}, did not pass by itself",
	result.NoSeries:        "no benchmark has results to judge" + needsRuns,
	result.NoneRegressed:   `no regression remains in {{count .Count "metric"}} over {{count .Of "run"}}`,

	result.SamplesSpent:     "the budget of {{count .Most .Name}} is spent",
	result.BudgetTooSmall:   "stopped early, as the budget of {{count .Most .Name}} is too small",
	result.BaselineTooSmall: "stopped early, as the stored baseline has too few trials",
	result.BaselineTooNoisy: "stopped early, as the stored baseline is too noisy for new trials to help",
	result.CannotRestart:    "only a plan that launches the server can add new runs",
	result.CannotPass:       "stopped early, as further samples could not make it pass",
	result.FewStoredRuns:    "the baseline has fewer than three runs" + restarts,
	result.StartedOnce:      "each server was started only once" + restarts,
	result.StoredAtOnce: "the baseline's starts were all stored at one time, " +
		"so the gate cannot tell a real change from a drift of the machine since then",
	result.SetupDiffers:  "the baseline and the new run differ in {{.Name}}: {{printf `%q against %q` .Was .Now}}",
	result.LengthsDiffer: sideLengths,
	result.NewMetric:     "the baseline has no {{.Name}}, so that was not compared",
	result.TooGood:       "{{.Name}} of {{.Load}} is over {{.Value}} times better, so check that it still does the work",

	result.ProbeHeld:      inPool + ", and the server kept up",
	result.ProbesHeld:     metSLO + " in this probe and an earlier one together, though each alone was too close to call",
	result.MissedAlone:    "only " + metSLO + ", sent one at a time",
	result.ProbeTooShort:  inPool + ", but the probe was too short to tell whether the server kept up",
	result.SentAlone:      metSLO + ", sent one at a time",
	result.CompletionRate: "completed {{figure .Value}}/s, each in {{.Latency}}",
	result.ProbeRefused:   "{{.Count}} of {{.Of}} requests were refused or failed",

	result.Bracketed:        "{{figure .Value}}/s held, but not {{figure .Against}}/s",
	result.Saturated:        "{{figure .Value}}/s held, and the server saturates at {{figure .Against}}/s",
	result.OnlyLowerBound:   "at least {{figure .Value}}/s: no rate was shown to be too high",
	result.NoRateHeld:       "no rate was shown to hold, and {{figure .Against}}/s is too much",
	result.NoRateCanHold:    "no rate holds: requests miss the SLO even one at a time",
	result.NoRateJudged:     "no rate was shown to hold, or to be too much",
	result.Outclassed:       "dropped, since it did not hold {{figure .Value}}/s and had to hold {{figure .Against}}/s",
	result.RateUnjudged:     "the capacity may be higher, since {{figure .Value}}/s was not judged",
	result.InFlightCap:      "a higher rate would put over {{.Most}} requests in flight",
	result.MoreTime:         "SLOBENCH_SEARCH_BUDGET={{time .Latency.Duration}} would probably show about {{figure .Value}}/s",
	result.SearchTimeSpent:  "the budget was too small for this server, so raise SLOBENCH_SEARCH_BUDGET",
	result.OtherSLO:         "the probes were chosen for another SLO, so search again to narrow this",
	result.NoPredictions:    "Nothing was predicted from {{.Name}}, since {{.Detail}}.",
	result.ModelMissed:      poor + "the model missed probes that it had not seen by {{percent .Value}}" + margin,
	result.PredictionMissed: poor + "the {{figure .Value}}/s predicted for {{.Detail}} was far from what its search found" + margin,

	result.OutputsAgree: "{{.Count}} of {{.Of}} {{.Name}} are identical{{if .Most}}, and {{.Most}} of the rest could be judged " +
		"by their text only{{else if lt .Count .Of}}, and the rest within the tolerance{{end}}",
	result.AnswersLost:      "{{.Count}} of {{.Of}} requests failed that the baseline answered",
	result.NaNLogProbs:      replies + "have log-probabilities that are NaN",
	result.Looping:          replies + "repeat one thing over and over",
	result.Garbled:          replies + "end in text that is unlike anything the baseline wrote",
	result.TextDiffers:      replies + "differ in their text" + noTie,
	result.ReasoningDiffers: replies + "differ in their reasoning" + noTie,
	result.CallsDiffer:      replies + "differ in their tool calls" + noTie,
	result.EndingsDiffer:    replies + "end at another place or for another reason" + noTie,
	result.PromptsShrank:    "{{.Count}} of {{.Of}} prompts count far fewer tokens, as when their images or tools are dropped",
	result.Resized:          replies + "are cut short, or are under half or over twice as long",
	result.OutsideTopFive:   replies + "part at a token outside the other side's top five",
	result.LogProbsDiffer:   "log-probabilities differ by {{figure .Value}} on average, where {{figure .Against}} is allowed",
	result.OpeningsDiffer:   replies + "differ from their first words, or from those of their answer or tool call",
	result.Reshaped:         "{{.Count}} of {{.Of}} requests got {{.Name}} of another shape",
	result.Reordered:        "documents that the baseline scored well apart have changed places",
	result.MeanDistance:     "the {{.Name}} is {{small .Value}} on average" + allowed,
	result.OneDistance:      "the {{.Name}} of one input is {{small .Value}}" + allowed,
	result.NormsDiffer: "a vector has the length {{small .Value}} against the baseline's {{small .Against}}, " +
		"as when only one side normalises",
	result.OtherPrompts: "the sides were not asked the same prompts, as when the longest request nearly fills the context of only one, " +
		"or the baseline lacks this config or route",
	result.OtherRoutes: "the sides were asked on different routes" + sameAPI,
	result.TooFewAnswers: "too few prompts were answered: {{.Count}} of {{.Of}} by both sides, " +
		"and {{.Most}} twice by the baseline{{with .Detail}} ({{.}}){{end}}",
	result.UnsteadyBaseline: "the baseline does not agree with itself" +
		"{{if .Name}}: its {{.Name}} is {{small .Value}} on average{{else}}, so its replies may not be greedy{{end}}",
	result.OneBaseStart: "log-probabilities differ by {{figure .Value}} on average, where {{figure .Against}} is allowed, " +
		"but a restart alone can do that: launch the baseline from a plan, or store it with SLOBENCH_STARTS=3",
	result.FlatScores:     "the baseline gives every document the same score, so its model may not be a reranker",
	result.SideUnsampled:  `{{or .Detail "the outputs of one side were not sampled"}}`,
	result.OutputCheckOff: "SLOBENCH_OUTPUT_CHECK is off",
	result.NoBaseOutputs:  "the baseline holds no outputs; make baseline stores one that does",
	result.NoNewOutputs:   "the new run holds no outputs",
	result.OtherTemplate:  "only one side's route applies a chat template" + sameAPI,
	result.OtherModel:     "{{.Name}} and {{.Detail}} answer as different models do; SLOBENCH_OUTPUT_CHECK=1 requires them to agree",
	result.OneSided:       "not compared, because only one side was tested so",
	result.OtherDay:       "checked only for gross faults, because the baseline is from another day and a chat template may hold the date",

	// Why Tune searches a config, what a fit assumed, and where a prediction leaves what was measured.
	result.ConfigRequired: "it is required",
	result.Unexplored:     "no similar config has been measured yet",
	result.Unpredictable:  "{{if .Name}}it has a wider limit than {{.Name}}{{else}}it cannot be predicted{{end}}",
	result.RatePredicted:  "{{figure .Value}}/s is predicted from {{.Name}}",
	result.LoadsUnfit:     "Not fitted, because {{.Detail}}: {{.Name}}.",
	result.LoadsThinned:   "Of {{.Of}} usable loads, {{.Count}} were fitted, from the lightest to the heaviest.",
	result.SeqsUnstated: "No limit on running sequences is stated, and the loads " +
		"{{if .Most}}show one of {{.Most}}{{else}}met none, so none is assumed{{end}}.",
	result.StepUnstated: "No limit on a step's tokens is stated, so {{.Most}} is assumed.",
	result.KVLearned:    "No size of the KV cache is stated, and the run shows one of about {{.Most}} tokens.",
	result.OutOfRange: `{{if eq .Name "batch"}}batches{{else if eq .Name "step"}}a step's tokens` +
		`{{else if eq .Name "held"}}tokens of context at once{{else}}{{.Name}} tokens{{end}} ` +
		"{{if gt .Value .Against}}above{{else}}below{{end}} the {{whole .Against}} measured",
	result.KVUnmeasured:   "a KV pool that fills, at a size that was not measured",
	result.HitsUnmeasured: "shared prefixes, which count in full since no cache hit was measured",
}

var formats = template.FuncMap{
	"count":    plain.Count,
	"hopeless": hopeless,
	"figure":   plain.Figure,
	"small":    result.OutputFigure,
	"length":   func(tokens float64) string { return plain.Number(plain.Round(tokens, 4)) },
	"ratio":    func(n, of int) float64 { return float64(n) / float64(max(1, of)) },
	"percent":  percent,
	"share":    func(share float64) string { return plain.Number(plain.Round(100*share, 6)) + "%" },
	"time":     plain.Time,
	"seconds":  Seconds,
	"amount":   Amount,
	"whole":    func(n float64) string { return fmt.Sprintf("%.0f", n) },
	"interval": func(n, of int) string {
		low, high := verdict.Wilson(n, of)
		return percent(low) + " to " + percent(high)
	},
}

const growing = "the server's {{.Name}}, of about {{amount .Name .Against}}, grew by {{amount .Name .Value}} an hour"

// Amount words a figure of a [result.Growth], such as "120 MB" or "3.5 ms".
func Amount(of string, v float64) string {
	if of == result.MemoryGrowth {
		return plain.Number(plain.Round(v/1e6, 3)) + " MB"
	}
	return record.Millis(v).String()
}

// NeedsEvidence says what it takes to judge a phase that cancels requests.
const NeedsEvidence = "nothing shows whether the server lets them go; that takes the metrics of a server with no other clients, " +
	"or a phase before and one after it at the same rate, each with a few dozen requests and no action"

// Seconds words a time of a scenario, such as "2.35 s".
func Seconds(t record.Millis) string { return plain.Number(plain.Round(t.Seconds(), 3)) + " s" }

func percent(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }

var templates = sync.OnceValue(func() *template.Template {
	all := template.New("").Funcs(formats)
	for kind, text := range lo.Assign(clauses, causeClauses, trendClauses) {
		template.Must(all.New(string(kind)).Parse(text))
	}
	return all
})

// Clause words a finding without its subject. One that an earlier release stored as a sentence keeps that.
func Clause(f result.Finding) string {
	var text strings.Builder
	if f.Text != "" || templates().ExecuteTemplate(&text, string(f.Kind), f) != nil { // the kind may be from a later release
		return cmp.Or(f.Text, f.Detail, string(f.Kind))
	}
	return text.String()
}

// Clauses words each finding without its subject.
func Clauses(findings []result.Finding) []string { return plain.Each(findings, Clause) }
