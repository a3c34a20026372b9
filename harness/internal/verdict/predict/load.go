package predict

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/traffic/schedule"
)

// A Load is one measured load, which began on an idle server.
type Load struct {
	Name string
	// Concurrency is that of a closed loop. With 0, each request is replayed at the time at which it was sent.
	Concurrency int
	Partial     bool // further requests were sent, after those in Records
	Records     []record.Request
	Arrival     schedule.Arrival // is set only for a load of a surface that does not state its arrivals
	Unfit       error            // why it must not be fitted, if so
	// KVUse is the highest share of its KV pool that the server reported, or 1 if it preempted a request.
	KVUse float64
}

// ErrNonGenerative is why a load with embeddings or rerank requests cannot be fitted.
var ErrNonGenerative = errors.New("the model describes only the generation of text, and not embeddings or rerank requests")

// ErrPhase is why a phase of a scenario cannot be fitted.
var ErrPhase = errors.New("the phases of a scenario share the server with each other's requests, and a model needs loads " +
	"that began on an idle server, such as a sweep's")

// keptArrivals bounds the memory for one load. A fit would not use more.
const keptArrivals = 10_000

// LoadsOf returns the loads of a stored run that sent anything, by the name of their config.
func LoadsOf(source result.Source) (map[string][]Load, error) {
	records := map[result.Key][]record.Request{}
	for r, err := range source.Records {
		if err != nil {
			return nil, err
		}
		if key := result.KeyOf(r); !r.Warmup && (r.Index < keptArrivals || !r.Due.Present()) { // a surface's hash takes them all
			records[key] = append(records[key], *r)
		}
	}
	loads := map[string][]Load{}
	for _, l := range source.Run.Loads {
		if own := records[l.Key()]; own != nil && l.Summary != nil {
			loads[l.Config] = append(loads[l.Config], LoadOf(l, own))
		}
	}
	return loads, nil
}

// LoadOf returns a load that has ended, with the records that follow its warm-up. It takes those over.
func LoadOf(l *result.Load, records []record.Request) Load {
	slices.SortStableFunc(records, func(a, b record.Request) int {
		return cmp.Or(cmp.Compare(a.Index, b.Index), cmp.Compare(a.Turn, b.Turn))
	})
	load := Load{Name: l.Name, Partial: l.State != result.Completed || len(records) < l.Summary.Requests}
	if m := l.Metrics; m != nil {
		load.KVUse = min(1, max(lo.FromPtr(m.KVUse).Peak, lo.FromPtr(m.Preemptions)))
	}
	if l.Grows() && len(records) > 0 { // a surface lacks the arrivals after those that count
		load.Partial = load.Partial || l.Summary.Thin || records[len(records)-1].Index == keptArrivals-1
	}
	// A surface pools its trials, of which this keeps the first.
	records = slices.CompactFunc(records, func(a, b record.Request) bool { return a.Index == b.Index && a.Turn == b.Turn })
	for i := 1; i < len(records); i++ {
		if records[i].Index > records[i-1].Index+1 { // a request that was under way at the stop left no record
			records, load.Partial = records[:i], true
		}
	}
	// Waves and conversations wait on more than a free slot, so they keep their times.
	if !l.Waves && !slices.ContainsFunc(records, func(r record.Request) bool { return r.Turn > 1 }) {
		load.Concurrency = l.Concurrency
	}
	switch {
	case l.Phase != nil:
		load.Unfit = ErrPhase
	case l.Summary.NonGenerative != nil:
		load.Unfit = ErrNonGenerative
	case l.State == result.Completed && l.Summary.Verdict == result.Doubtful:
		load.Unfit = errors.New("it is undecided")
	case l.File != "" && !records[0].Due.Present():
		load.Unfit = errors.New("its file does not say when the requests were sent")
	case l.Summary.Thin:
		load.Arrival, load.Unfit = restore(l, records)
	}
	load.Records = records
	return load
}

// restore gives the records of a surface what that leaves out: the lengths of replies, and the times of arrival.
func restore(l *result.Load, records []record.Request) (arrival schedule.Arrival, err error) {
	for i := range records {
		r := &records[i]
		if r.Turn > 1 {
			return arrival, errors.New("a surface does not say when later turns were sent (use the run directory)")
		}
		if r.OutputTokens == 0 && r.TPOT > 0 {
			r.OutputTokens = 1 + int(min(math.Round(float64((r.E2E-r.TTFT)/r.TPOT)), 1<<24))
		}
	}
	if !slices.ContainsFunc(records, func(r record.Request) bool { return !r.Due.Present() }) {
		return arrival, nil
	}
	// The arrivals are those that give its hash. With no hash to check, they count as even.
	for _, arrival := range []schedule.Arrival{{}, schedule.Poisson} {
		hash := schedule.NewHash()
		job := traffic.Job{Shape: traffic.Shape{Rate: l.Rate, Requests: len(records), Seed: DefaultSeed, Arrival: &arrival}}
		for i, at := range job.Times() {
			r := &records[i]
			r.Due = record.Millis(1000 * at)
			hash.Add(at, r.AskedInput, max(r.OutputTokens, 1), float64(l.SLO.For(r, 0)[slo.TTFT]))
		}
		if l.ScheduleHash == "" || l.ScheduleHash == hash.Sum() {
			return arrival, nil
		}
	}
	return arrival, fmt.Errorf("its trace_sha256 is not that of these requests with even arrivals, "+
		"or Poisson ones of seed %d (use the run directory)", DefaultSeed)
}

// DefaultSeed is that of a run that sets none. A surface does not say which it had.
const DefaultSeed = 1
