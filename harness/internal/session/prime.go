package session

import (
	"cmp"
	"fmt"

	"github.com/slobench/slobench/harness/internal/client/drive"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// priming is what an endpoint's prefix cache was last filled with.
type priming struct {
	workload string // empty if no later load can count on it
	start    int    // of the server
	arrivals int    // that it has been sent in all
}

// prime shows the server the prefixes that it would have cached in the long run, unless the last load had the same.
func (out *sender) prime() error {
	const concurrency, worthSaying = 8, 100
	l, was := out.load, out.primed
	primers := out.job.Primers(out.nonce)
	out.primed.workload, out.primed.start = "", l.Start
	if len(primers) > 0 && out.job.Replay == nil { // each sample of a trace has its own
		out.primed.workload = l.Workload
	}
	if len(primers) == 0 || was.workload != "" && was == out.primed {
		return nil
	}
	if len(primers) >= worthSaying {
		out.s.live.Say(fmt.Sprintf("Sending %d shared prefixes ahead, so that they are cached.", len(primers)))
	}
	limit := min(concurrency, cmp.Or(out.s.Settings.MaxInFlight, concurrency))
	run := out.send(drive.Load{
		ID: fmt.Sprintf("slobench-%016x-warmup-prefix", out.nonce), Count: len(primers), Concurrency: limit,
		Script: func(index int) workload.Script { return workload.Script{Turns: primers[index : index+1]} },
	})
	for r := range run.Records {
		r.Warmup, r.Index = true, out.s.Settings.Warmup+r.Index
		out.keep(&r)
		if !r.OK() { // the load shows what is wrong
			out.primed.workload = ""
			run.Stop()
		}
	}
	return out.cutShort(run)
}
