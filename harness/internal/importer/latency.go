package importer

import (
	"regexp"
	"strings"

	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/text/textfile"
)

var (
	// latencyKey matches a statistic, a metric and a unit. The tools write milliseconds, and scripts around them convert and rename.
	latencyKey = regexp.MustCompile(`^(mean|median|std|min|max|p\d+(?:\.\d+)?)` +
		`_(ttft|tpot|itl|e2el|e2e|e2e_latency)(?:_(s|sec|seconds|ms|us|ns))?$`)
	perSecond = map[string]float64{"": 1, "s": 1, "sec": 1, "seconds": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
	// likeLatency matches any key that may hold one.
	likeLatency = regexp.MustCompile(`(?i)ttft|tpot|latenc|time_to_first|time_per_output|(^|[^a-z])(itls?|e2el?)($|[^a-z])`)
)

// readLatencies adds a serving result's latencies to a trial.
func readLatencies(o *object, trial Trial) {
	var bare []string
	for _, key := range o.keys() {
		match := latencyKey.FindStringSubmatch(key)
		if match == nil || match[3] != "ms" && o.has(match[1]+"_"+match[2]+"_ms") {
			continue
		}
		seconds := o.number(key) / perSecond[match[3]]
		if !(seconds > 0) { // the tools write 0 where they had no sample, which would pass for the best latency ever
			continue
		}
		metric := strings.NewReplacer("e2el", "e2e", "e2e_latency", "e2e").Replace(match[2])
		trial[metric+"-"+strings.Replace(match[1], "median", "p50", 1)+"-sec"] = seconds
		if match[3] != "" {
			continue
		}
		bare = append(bare, key)
		if seconds > o.number("duration") {
			o.fail("%s names no unit, and in seconds it would be longer than the whole run: "+
				"end the key in _ms if it is in milliseconds", key)
		}
	}
	if len(bare) > 0 {
		o.file.warn(0, "read as seconds, for want of a unit: %s", plain.List(bare))
	}
}

// checkLatencies warns of what looks like a latency and became no figure. If the run then has no time
// at all, that is an error, as a gate would pass it on its throughput alone.
func checkLatencies(o *object, run Run) {
	timed := run.Trials[0].has(isTime)
	var unread []string
	for _, key := range o.keys() {
		switch {
		case !likeLatency.MatchString(key), !o.value(key).Exists():
		case run.Tool == vllmLatency && (key == "avg_latency" || key == "latencies"):
		case run.Tool != vllmLatency && run.Tool != vllmThroughput && latencyKey.MatchString(key):
		case key == "ttfts" || key == "itls":
			if key == "ttfts" && !timed && run.Verdict == nil && run.Trials[0][benchfile.Failures] == 0 {
				o.file.warn(0, "the result lists each request's latency but has no summary of them, so only an SLO flag judges them")
			}
		default:
			unread = append(unread, textfile.Quote(key))
		}
	}
	switch {
	case len(unread) == 0:
	case timed || run.Verdict != nil:
		o.file.warn(0, "not read, though it may be a latency: %s", plain.List(unread))
	default:
		o.fail("no latency could be read from %s: name the keys as the tools do, such as median_ttft_ms or p99_tpot_ms", plain.List(unread))
	}
}
