package harness

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/slobench/slobench/harness/internal/judge"
	"github.com/slobench/slobench/harness/internal/store"
	"github.com/slobench/slobench/harness/internal/workload"
)

// Load is some traffic and what is asked of the server under it. Exactly one of
// Rate, Concurrency and Speed is set. Every other field that is zero comes from the settings.
type Load struct {
	// Rate is an open loop, in requests a second: arrivals never wait for replies.
	Rate float64
	// Concurrency is a closed loop, in which a free slot refills at once.
	Concurrency int
	// Waves makes the slots of a closed loop refill together instead.
	Waves bool
	// Speed plays SLOBENCH_TRACE at this multiple of its own pace.
	Speed float64

	// Name is the subtest's name. Empty, it is like "rate=2.4" or "concurrency=4".
	Name     string
	Requests int
	Workload Workload
	SLO      SLO
	// Optional loads are reported by [Run.Table], but do not fail it.
	Optional bool
}

// Workload is the shape of synthetic requests. A zero length is the settings' own.
type Workload struct {
	InputTokens  int // shared prefix included
	OutputTokens int
	// Each prompt opens with one of PrefixGroups (0 means 1) prefixes of PrefixTokens tokens.
	PrefixTokens int
	PrefixGroups int
}

// SLO is what a load must achieve. A zero field is the settings' own.
type SLO struct {
	TTFT     time.Duration // the wait before sending included
	TPOT     time.Duration
	E2E      time.Duration // likewise
	PassRate float64       // the share of requests that must meet all three, up to 1
}

// spec fills in a load from the settings.
func (r *Run) spec(l Load) (store.Spec, error) {
	set := r.session.Settings
	spec := store.Spec{
		Name: l.name(), Rate: l.Rate, Concurrency: l.Concurrency, Waves: l.Waves, Speed: l.Speed,
		Requests: cmp.Or(l.Requests, set.Requests), Seed: set.Seed, SLO: l.SLO.over(set.SLO), Required: !l.Optional,
	}
	if err := l.check(); err != nil {
		return spec, fmt.Errorf("load %s: %w", spec.Name, err)
	}
	if l.Requests == 0 && set.Duration > 0 {
		spec.Requests, spec.Duration = 0, set.Duration
	}
	if w := l.Workload; w != (Workload{}) {
		own := set.Workload[0]
		spec.Class = &workload.Class{
			Input: length(w.InputTokens, own.Input), Output: length(w.OutputTokens, own.Output),
			PrefixTokens: w.PrefixTokens, PrefixGroups: w.PrefixGroups,
		}
	}
	if l.Speed > 0 {
		spec.Requests, spec.Duration = 0, 0
	}
	return spec, r.session.Check(spec)
}

func length(tokens int, otherwise workload.Length) workload.Length {
	if tokens == 0 {
		return otherwise
	}
	return workload.Fixed(tokens)
}

func (l Load) name() string {
	switch {
	case l.Name != "":
		return l.Name
	case l.Concurrency != 0:
		return "concurrency=" + strconv.Itoa(l.Concurrency)
	case l.Speed != 0:
		return "speed=" + strconv.FormatFloat(l.Speed, 'f', -1, 64)
	}
	return "rate=" + strconv.FormatFloat(l.Rate, 'f', -1, 64)
}

func (l Load) check() error {
	shapes := 0
	for _, v := range []float64{l.Rate, float64(l.Concurrency), l.Speed} {
		if v < 0 || math.IsNaN(v) || math.IsInf(v, 0) {
			return fmt.Errorf("%v is no rate, concurrency or speed", v)
		}
		if v > 0 {
			shapes++
		}
	}
	w, slo := l.Workload, l.SLO
	switch {
	case shapes != 1:
		return errors.New("set exactly one of Rate, Concurrency and Speed")
	case l.Waves && l.Concurrency == 0:
		return errors.New("waves need a Concurrency")
	case l.Speed > 0 && (l.Requests != 0 || w != Workload{}):
		return errors.New("a trace brings its own Requests and Workload")
	case min(l.Requests, w.InputTokens, w.OutputTokens, w.PrefixTokens, w.PrefixGroups) < 0 || min(slo.TTFT, slo.TPOT, slo.E2E) < 0:
		return errors.New("a count or a limit is negative")
	case max(w.InputTokens, w.OutputTokens) > workload.MaxTokens:
		return fmt.Errorf("a length is above the limit of %d tokens", workload.MaxTokens)
	case slo.PassRate < 0 || slo.PassRate > 1 || math.IsNaN(slo.PassRate):
		return fmt.Errorf("the PassRate %v is not a share from 0 to 1, such as 0.95", slo.PassRate)
	}
	return nil
}

// over returns base with the fields that s sets.
func (s SLO) over(base judge.SLO) judge.SLO {
	if s.TTFT > 0 {
		base.TTFT = judge.TTFTLimit{Base: s.TTFT}
	}
	if s.TPOT > 0 {
		base.TPOT = []time.Duration{s.TPOT}
	}
	base.E2E, base.PassRate = cmp.Or(s.E2E, base.E2E), cmp.Or(s.PassRate, base.PassRate)
	return base
}
