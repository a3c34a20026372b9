package session

import (
	"math"
	"time"

	"github.com/slobench/slobench/harness/internal/record"
)

// An estimate is what some work will cost. Its time is that of an unloaded
// server, so work that is expected not to fit really will not.
type estimate struct {
	requests int
	tokens   int64
	time     time.Duration
	known    int // the number of requests, where that does not depend on the server; otherwise 0
}

func (e *estimate) add(other estimate, times int) {
	e.requests += other.requests * times
	e.tokens += other.tokens * int64(times)
	e.time = seconds(e.time.Seconds() + other.time.Seconds()*float64(times))
}

// sampled is how many arrivals stand for a longer load.
const sampled = 4096

func (e *Endpoint) estimate(j job) estimate { return j.estimate(&e.unloaded) }

// estimate scales from one request that an idle server answered. Without one, replies take no time.
func (j job) estimate(unloaded *record.Request) estimate {
	var n, turns, tokens, each float64 // sums over the sample; each is in seconds
	for index := range j.times() {
		if index == sampled {
			break
		}
		script, history := j.source.Script(0, index), 0
		for _, r := range script.Turns {
			history += r.Tokens()
			tokens += float64(history)
			reply := unloaded.TTFT + unloaded.TPOT.Or(0)*record.Millis(r.OutputTokens-1)
			each += reply.Or(unloaded.E2E).Or(0).Seconds()
		}
		n++
		turns += float64(len(script.Turns))
		each += script.Think.Seconds() * float64(len(script.Turns)-1)
	}
	each /= n

	arrivals, total := j.extent(each)
	est := estimate{requests: int(math.Round(arrivals * turns / n)), tokens: int64(arrivals * tokens / n), time: seconds(total)}
	if j.Duration == 0 || j.OpenLoop() && !j.Probe && n < sampled {
		est.known = est.requests
	}
	return est
}

// extent returns how many arrivals the job has and how many seconds it lasts, if each takes that many seconds.
func (j job) extent(each float64) (arrivals, total float64) {
	arrivals, limit := float64(j.Requests), j.Duration.Seconds()
	switch {
	case j.Speed > 0:
		return arrivals, j.replay.At(j.Requests-1).Seconds()/j.Speed + each
	case j.Rate > 0 && limit > 0:
		return math.Ceil(limit * j.Rate), limit + each
	case j.Rate > 0:
		return arrivals, (arrivals-1)/j.Rate + each
	case limit > 0 && each > 0:
		return math.Ceil(limit/each) * float64(j.Concurrency), limit
	case limit > 0:
		return float64(j.Concurrency), limit
	}
	return arrivals, math.Ceil(arrivals/float64(j.Concurrency)) * each
}

// longest returns the lengths of the job's longest synthetic request, or zeros if it has none.
func (j job) longest() (input, output int) {
	const checked = 100_000 // a longer one beyond these is refused by the server, and counts as failed
	for index := range j.times() {
		if index == checked {
			break
		}
		history := 0
		for _, r := range j.source.Script(0, index).Turns {
			if r.InputTokens > 0 && history+r.InputTokens+r.OutputTokens > input+output {
				input, output = history+r.InputTokens, r.OutputTokens
			}
			history += r.InputTokens + r.OutputTokens
		}
	}
	return input, output
}
