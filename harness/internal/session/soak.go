package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"time"

	"github.com/slobench/slobench/harness/internal/client/dialect"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/server/memory"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

const memoryTimeout = 5 * time.Second

// openMemory chooses where the phases of a scenario take the server's memory from. The gauge is nil if there is no source,
// which is an error if the user has named one, or asked for a soak.
func (e *Endpoint) openMemory(phases []*result.Load) (memory.Gauge, error) {
	named := e.s.Settings.MemoryMetric
	if named == settings.NoMemory {
		return nil, nil //nolint:nilnil // there is to be no gauge
	}
	ctx, cancel := context.WithTimeout(e.s.ctx, 4*memoryTimeout)
	defer cancel()
	source, gauge := result.ProcessTree, memory.Tree(e.pid)
	var errTree, err error
	ownProcesses := named == "" && e.pid() > 0 && len(e.Config.Replicas) == 0 // with replicas, what was launched may be only their balancer
	if ownProcesses {
		_, errTree = gauge(ctx)
	}
	if !ownProcesses || errTree != nil {
		source = cmp.Or(named, result.OneProcess)
		gauge = memory.Metric(source, e.metricPages())
		switch {
		case named == "" && !e.s.Settings.Metrics:
			err = errors.New("SLOBENCH_METRICS is off")
		case e.scraper.Partial():
			err = memory.ErrSeveral
		default:
			err = gauge.Check(ctx)
		}
	}
	if err == nil {
		for _, l := range phases {
			l.Memory = &result.Memory{Source: source, Cache: e.knownCache()}
		}
		return gauge, nil
	}
	if e.interrupted() || named == "" && !slices.ContainsFunc(phases, func(l *result.Load) bool { return l.Phase.Soak }) {
		return nil, context.Cause(e.s.ctx)
	}
	if errTree != nil {
		err = fmt.Errorf("%w, and %w", errTree, err)
	}
	return nil, e.s.stop(problem(result.BadInput, fmt.Errorf("cannot follow the memory of %s: %w. Start the server from a plan, "+
		"name a metric of its memory in SLOBENCH_MEMORY_METRIC, or set that to none to judge latency alone", e.Config.Name, err)))
}

// knownCache returns how many bytes of prompts a llama-server may keep.
func (e *Endpoint) knownCache() float64 {
	if e.client.Server().Kind != dialect.KindLlamaCpp {
		return 0
	}
	spec := launchSpec(e.Config)
	return memory.PromptCache(slices.Concat(os.Environ(), spec.Env, spec.Command))
}

// metricPages returns how to fetch the metrics of each of e's replicas.
func (e *Endpoint) metricPages() []memory.Get {
	if len(e.Config.Replicas) == 0 {
		return []memory.Get{e.client.Get}
	}
	return plain.Each(e.Config.Replicas, e.client.At)
}

// watchMemory sends readings until ctx ends. They come at uneven times, so as not to fall in step with a garbage collector.
func watchMemory(ctx context.Context, gauge memory.Gauge, step record.Millis, readings chan<- memory.Reading) {
	mean := min(max(2*time.Second, step.Duration()/3), 10*time.Second)
	for n := 0.0; gauge != nil && ctx.Err() == nil; n++ {
		_, jitter := math.Modf(n * math.Phi)
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Duration((0.5 + jitter) * float64(mean))):
		}
		reading, cancel := context.WithTimeout(ctx, memoryTimeout)
		if r, err := gauge(reading); err == nil {
			select {
			case readings <- r:
			case <-ctx.Done():
			}
		}
		cancel()
	}
}

// noteMemory gives a reading to the phase that is under way.
func (p *player) noteMemory(r memory.Reading) {
	if now := p.now(); p.begun > 0 && now < p.stopped {
		l := p.phases[p.begun-1]
		l.Memory.Add(l.Phase, now, r.Bytes, r.Restarted)
	}
}

// soakLost reports whether the phase under way is a soak that is certain to fail. It looks once in each of its steps.
func (p *player) soakLost() bool {
	now := p.now()
	if p.begun == 0 || now < p.nextLook || len(p.actions.running) > 0 {
		return false
	}
	p.nextLook = now + p.phases[p.begun-1].Phase.Step()
	p.lost = p.tally.Lost(p.begun-1, now, now-record.Of(p.s.Settings.Timeout))
	return p.lost
}

// endSoak gives a soak that was lost its real length.
func (p *player) endSoak() {
	if !p.lost {
		return
	}
	l := p.phases[p.begun-1]
	l.Phase.Planned, l.Phase.To = l.Phase.To, max(l.Phase.From, p.stopped)
	for _, later := range p.phases[p.begun:] {
		later.Reason = "the phase " + l.Name + " had failed"
	}
}

// vetMemory leaves no memory to a phase that was skipped.
func (p *player) vetMemory() {
	for _, l := range p.phases {
		if l.State == result.Skipped {
			l.Memory = nil
		}
	}
}
