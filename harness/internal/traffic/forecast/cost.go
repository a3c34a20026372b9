// Package forecast says what loads will cost before they are sent, and how to make them fit.
package forecast

import (
	"math"
	"time"

	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/traffic"
)

// A Cost is what some work will cost. Its time is that of an unloaded
// server, so work that is expected not to fit really will not.
type Cost struct {
	Requests int
	Tokens   int64
	Time     time.Duration
	Known    int // the number of requests, where that does not depend on the server; otherwise 0
}

func (e *Cost) add(other Cost, times int) {
	e.Requests += other.Requests * times
	e.Tokens += other.Tokens * int64(times)
	e.Time = traffic.Seconds(e.Time.Seconds() + other.Time.Seconds()*float64(times))
}

// sampled is how many arrivals stand for a longer load.
const sampled = 4096

// Of returns the cost of a job. It scales from one request that an idle server answered. Without one, replies take no time.
func Of(j traffic.Job, unloaded *record.Request) Cost {
	var n, turns, tokens, each float64 // sums over the sample; each is in seconds
	for index := range j.Times() {
		if index == sampled {
			break
		}
		script, history := j.Source.Script(0, index), 0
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

	arrivals, total := extent(j, each)
	est := Cost{Requests: int(math.Round(arrivals * turns / n)), Tokens: int64(arrivals * tokens / n), Time: traffic.Seconds(total)}
	if j.Duration == 0 || j.OpenLoop() && n < sampled {
		est.Known = est.Requests
	}
	return est
}

// extent returns how many arrivals the job has and how many seconds it lasts, if each takes that many seconds.
func extent(j traffic.Job, each float64) (arrivals, total float64) {
	arrivals, limit := float64(j.Requests), j.Duration.Seconds()
	switch {
	case j.Speed > 0:
		return arrivals, j.Replay.At(j.Requests-1).Seconds()/j.Speed + each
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
