package wording

import (
	"cmp"
	"strings"
	"text/template"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
)

// The clauses on what only a server's metrics show.
const (
	nextSign     = `{{$separator}}{{$separator = "; "}}`
	trafficSigns = `{{$separator := ": "}}` +
		"{{with .Traffic.Before}}" + nextSign + "it already had {{whole .}} running or waiting before the load{{end}}" +
		"{{with .Traffic.InFlight}}{{if .Ours}}" + nextSign + "it held {{whole .Server}} requests at once, " +
		"where we never had more than {{.Ours}} in flight{{end}}{{end}}" +
		"{{with .Traffic.Requests}}{{if .Ours}}" + nextSign + "it finished {{whole .Server}} requests, where we sent {{.Ours}}{{end}}{{end}}" +
		"{{with .Traffic.Tokens}}{{if .Ours}}" + nextSign + "it generated {{whole .Server}} tokens, " +
		"where ours account for {{.Ours}}{{end}}{{end}}"
	// vLLM looks a request up again each time that it is scheduled, and the request then finds its own blocks.
	unreportedHits = "no reply reported cached tokens, but the server's metrics show a prefix cache hit rate of {{percent .Value}}" +
		`{{if eq .Name "vllm"}}, which preemption inflates{{if ge .Count 0}} (preemptions: {{.Count}}){{end}}; ` +
		"with --enable-prompt-tokens-details{{else}}; with --enable-cache-report{{end}} it reports each request's own hits"
)

// Phrases that several diagnoses share.
const (
	latency = "{{if and .Vectors (not .OnlyNonGenerative)}}for embeddings and rerank requests {{end}}" +
		"{{.Metric}} p95 was {{.Latency.P95}}{{with .Idle}} against {{.}} on an idle server{{end}}"
	// Only a rate that held is called safe.
	lighten = `{{if .HighestHeld}}go back to {{printf "%.5g" .HighestHeld}} requests/s, the highest rate that held` +
		"{{else if gt .Load.Concurrency 1}}try fewer than {{.Load.Concurrency}} requests in flight" +
		"{{else if and .Load.OpenLoop .Load.Rate}}try a lower rate{{else}}lower the load{{end}}"
	addCapacity = "Add capacity or " + lighten +
		"{{if .KVUnseen}}; the server's metrics do not show whether its KV cache or its batch was full{{end}}."
	outOfReach = "The SLO is out of reach at any load: "
	overLimit  = "were over {{if .Miss.Limit.Present}}the limit of {{.Miss.Limit}}{{else}}their own limits{{end}}"
	relax      = `. Relax the limit, {{if .Vectors}}send fewer or shorter inputs in a request{{else if eq .Metric "TTFT"}}` +
		`shorten the prompts{{else if eq .Metric "TPOT"}}try speculative decoding{{else}}shorten the replies{{end}}, ` +
		"or use a smaller model or faster hardware."
	onceSent  = "(p95 {{.Wait.P95}}), and once sent their {{.Metric}} p95 was {{.Latency.P95}}. "
	preempted = "KV pressure: {{with .Preemptions}}the server counted {{whole .}} preemptions{{if $.Paused}}, and {{end}}{{end}}" +
		"{{with .Paused}}the server had up to {{whole .}} requests paused{{end}}"
	enlargeKV    = ". Give the cache more memory or quantize it, shorten the requests, or " + lighten + "."
	promptShare  = "while prompts took about {{percent .PrefillShare}} of the server's time. "
	behindOthers = "Queueing behind other prompts: " + latency
	unclear      = "Unclear: " + latency
	paused       = unclear + " and streams paused for up to {{.MaxITL.P95}}, "
	warmUp       = "Set SLOBENCH_WARMUP=1 or more."
	serverGone   = "Check whether the server crashed or restarted, or a proxy closed its connections."
)

// diagnoses holds a template of a [diagnosedLoad] for each sign.
var diagnoses = map[result.Sign]string{
	result.SignFailures: "Errors: {{.Failed}} of {{.Requests}} requests failed {{if lt .Failure.Count .Failed}}" +
		"({{.Failure.Count}} of them with {{.Failure.Kind}}){{else}}with {{.Failure.Kind}}{{end}}. ",
	result.SignLongGaps: "Stalls: {{.Miss.Count}} of {{.Requests}} replies paused for longer than their limit, the longest for " +
		"{{.Latency.Max}}, while TPOT p50 was {{.TPOT.P50}}. Look for long prefills between decoding steps, for preemptions, " +
		"and for pauses of the server or a proxy.",
	result.SignOutage: "An outage: no request got any output for {{with .Load.Summary.Outage}}{{seconds .Length}}{{else}}a time{{end}}, " +
		"which accounts for most of the misses. Look in the logs of the server and of any gateway for what happened then.",
	result.SignSlowIdle: outOfReach + "{{.Metric}} is about {{.Idle}} on an idle server, and all {{.Miss.Count}} replies " + overLimit + relax,
	result.SignSlowAlone: outOfReach + "{{if .Vectors}}" + latency + ", and {{.NonGenerative.Late}} of {{.NonGenerative.Requests}} " +
		"were over their limit{{else}}with one request at a time, " + latency + " and {{.Miss.Count}} of {{.Requests}} " +
		overLimit + "{{end}}" + relax,

	result.SignLag: "The client: it was late to send or to read (its lag in sending was {{.Lag.P50}} at the median, and up to " +
		"{{.Lag.Max}}). Give it more CPU, or run it on a machine apart from the server.",
	result.SignInFlightCap: "The client: requests waited behind its cap of {{.MaxInFlight}} in flight " + onceSent +
		"Raise or unset SLOBENCH_MAX_IN_FLIGHT to find out what the server can hold.",
	result.SignLateTurns: "Late turns: {{.LateTurns}} were due before the last reply of their session had ended. Requests waited " + onceSent +
		"Replies take longer than the trace leaves them at this speed: play it more slowly, or give its turns delays in place of times.",

	result.SignPreemptions: preempted + "{{with .Load.Metrics.KVUse}}, and the KV cache was up to {{percent .Peak}} full{{end}}" + enlargeKV,
	result.SignKVQueue: preempted + "{{if or .Preemptions .Paused}}, and {{end}}up to {{whole .Load.Metrics.Waiting.Peak}} requests waited " +
		"while the KV cache was {{percent .Load.Metrics.KVUse.Queued}} full" + enlargeKV,
	result.SignServerQueue: "Queueing: up to {{whole .Load.Metrics.Waiting.Peak}} requests waited in the server" +
		"{{with and (not .Vectors) .Load.Metrics.Running}} while up to {{whole .Peak}} ran{{end}}, and " + latency + ". " + addCapacity,
	result.SignSimultaneous: behindOthers + ", which fits up to {{.Load.Concurrency}} of them arriving together at about {{.Prefill}} each. " +
		"Add capacity, shorten the prompts, or " + lighten + ".",
	result.SignBehindPrompts: behindOthers + ", " + promptShare + "Add capacity, shorten the prompts, or " + lighten + ".",
	result.SignBacklog: `Queueing: the backlog kept growing, with {{printf "%.3g" .AchievedRate}} requests/s sent and ` +
		`{{printf "%.3g" .RequestRate}} finished, and ` + latency + ". " + addCapacity,
	result.SignRose: "Queueing: " + latency + ", so requests waited for their turn{{if .Vectors}} or shared a batch with others. " +
		"Add capacity, send fewer inputs in a request, or " + lighten + ".{{else}}. " + addCapacity + "{{end}}",

	result.SignPrefillPauses: "Stalls behind prefill: " + latency + ", with streams pausing for up to {{.MaxITL.P95}} " + promptShare +
		"Lower the tokens a step (chunked prefill), move prefill to other GPUs, or " + lighten + ".",
	result.SignFullSteps: "Prefill in every step: " + latency + " with no long pauses, " + promptShare +
		"Shorten or cache the prompts, move prefill to other GPUs, or " + lighten + ".",
	result.SignTightLimit: "Slow decode: " + latency + ", so the limit leaves almost no room for load. " +
		"Relax it, shorten the replies, or use a smaller model or faster hardware.",
	result.SignEvenGaps: "Slow decode: " + latency + ", and pauses explain little of it (longest gap p95 {{.MaxITL.P95}}). " +
		"Cap the server's batch size, use faster hardware, or " + lighten + ".",

	result.SignUnmeasured: "Unclear: no request failed or was over a limit, so a limited figure was not measured. " +
		"Unstreamed replies have no TTFT.",
	result.SignSlowConnect: "Unclear: requests waited to connect " + onceSent +
		"Timings cannot tell the network from a server that is slow to accept: try from a machine next to it.",
	result.SignHiddenQueue: unclear + ", yet the server's own queue accounts for only about {{.QueueTime}} a request. Requests wait " +
		"where its metrics do not see them: look at a gateway, the server's front end, or prompts that share a prefill step.",
	result.SignLittleAdded: unclear + ", and at a mean of {{.Latency.Mean}} the load added little to it. The misses may be the " +
		"{{if .Vectors}}largest requests{{else}}longest prompts{{end}} or brief bursts: look at them in requests.jsonl.",
	result.SignNoWarmup: unclear + ", but with no warm-up {{if .Vectors}}of that kind {{end}}to compare with and no queue seen in the " +
		"server's metrics, waiting cannot be told from {{if .Vectors}}slow work. Send those requests alone, at a concurrency of 1." +
		"{{else}}slow prefill. " + warmUp + "{{end}}",
	result.SignNoGaps: unclear + ", but the replies have no gaps between tokens to tell waiting from decoding. " +
		"Use streamed replies of several tokens.",
	result.SignUnsurePrefill: unclear + " with no long pauses, and every step may have carried a part of a prompt, but the warm-up may " +
		"overstate their cost (cache hits, several replicas, a slow network). Run it with short prompts to tell prefill from slow decode.",
	result.SignBusyNoWarmup: unclear + " with no long pauses, but there was nearly always a prompt to compute, " +
		"and with no warm-up to compare with, prefill cannot be told from slow decode. " + warmUp,
	result.SignPauseNoWarmup: paused + "but with no warm-up to compare with, stalls cannot be told from slow decode. " + warmUp,
	result.SignOtherPauses: paused + "which neither prefill nor KV pressure explains. " +
		"Look for pauses in the server's log, a proxy or the network.",
	result.SignNoKVMetrics: paused + "more than prefill explains. " +
		"It takes the server's KV cache metrics to tell preemption from other pauses.",
}

// failureAdvice holds the template that follows that of [result.SignFailures].
var failureAdvice = map[record.Status]string{
	record.RateLimited: "Raise the rate or concurrency limit of the server or its gateway, or " + lighten + ".",
	record.Timeout: "{{if .QueueTime}}The server had up to {{whole .Load.Metrics.Waiting.Peak}} waiting, so add capacity or " + lighten +
		"{{else}}Check whether the server hung, or raise SLOBENCH_TIMEOUT to see how slow it is{{end}}.",
	record.Refused:     serverGone,
	record.Lost:        serverGone,
	record.CutStream:   serverGone,
	record.AlreadyLate: "They had waited too long before a later action broke them, so add capacity or " + lighten + ".",
	record.OverContext: "Start the server with a longer context, since those rows of the trace were never sent.",
	record.WrongLength: "{{if .OnlyNonGenerative}}Check that each input fits the server's context, and that the server answers every input " +
		"of a batch{{else}}Check that the prompt and the reply together fit the server's context{{end}}.",
	record.WrongModel: "A gateway sends its overflow to another model, so add capacity or " + lighten + ".",
	record.OffSchema: "Check that the server enforces schemas and parses this model's tool calls, " +
		"and that the token limit leaves room for a whole reply.",
}

// A diagnosedLoad holds the figures that a diagnosis may show.
type diagnosedLoad struct {
	*result.Diagnosis
	*result.Summary
	Load    *result.Load
	Latency result.Spread // of the diagnosis's metric
	Miss    result.Miss   // likewise
}

// diagnosis words a load's diagnosis.
func diagnosis(l *result.Load) string {
	d := diagnosedLoad{Diagnosis: l.Diagnosis, Summary: l.Summary, Load: l}
	opening := ""
	if blamed := l.Summary.Blamed; blamed != nil && blamed.Class == d.Class {
		own := *blamed.Summary
		own.AchievedRate, own.RequestRate = l.Summary.AchievedRate, l.Summary.RequestRate // a backlog is the server's
		d.Summary, opening = &own, "For the class {{.Class}}. "
	}
	for m := range slo.Count {
		if m.String() == d.Metric {
			d.Latency, d.Miss = *d.Spread(m), d.Misses.Of[m]
		}
	}
	if d.Vectors && d.NonGenerative != nil {
		d.Latency = d.NonGenerative.E2E
	}
	source := opening + diagnoses[d.Sign]
	if d.Sign == result.SignFailures {
		source += cmp.Or(failureAdvice[d.Failure.Kind], "Look in the server's log for the reason.")
	}
	var text strings.Builder
	if template.Must(template.New("").Funcs(formats).Parse(source)).Execute(&text, d) != nil {
		return string(d.Cause)
	}
	return text.String()
}
