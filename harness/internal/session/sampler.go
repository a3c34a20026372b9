package session

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slobench/slobench/harness/internal/client/drive"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/traffic/checkset"
	"github.com/slobench/slobench/harness/internal/traffic/forecast"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// A sampler asks one server the prompts of the output check.
type sampler struct {
	*Endpoint
	subject       // that is being asked
	result.Sample // of that subject
	logProbs      bool
	bytesPerToken float64

	unanswered atomic.Bool // some prompt got no answer
	sent       atomic.Int64
	failures   atomic.Int64 // in a row, under the present condition
	hits       atomic.Int64 // replies that the server says met its cache
	misses     atomic.Int64 // and those that it says did not
}

const (
	fillerBytes       = 2000 // of the prompt that shows how many make a token
	cachedTokens      = 400  // more than the largest blocks in which servers cache a prompt
	mostBytesPerToken = 16   // whatever a file or a server says
)

// withRepeats returns how many requests so many prompts make, as some are asked twice.
func withRepeats(prompts int) int { return prompts + max(4, prompts/4) }

func heaviest(specs []result.Spec) result.Spec {
	return slices.MaxFunc(specs, func(a, b result.Spec) int {
		return cmp.Or(cmp.Compare(a.Rate, b.Rate), cmp.Compare(a.Speed, b.Speed), cmp.Compare(a.Concurrency, b.Concurrency))
	})
}

// makeRoom returns how many prompts go at once under a load, and what is left of the load.
// In a closed loop they take up to half of its places.
func makeRoom(load traffic.Job) (width int, rest traffic.Job) {
	width = 8
	if !load.OpenLoop() {
		width = min(width, load.Concurrency/2)
		load.Concurrency -= width
	}
	return width, load
}

// cost returns what [Endpoint.sample] is expected to send to a subject, condition by condition.
func (sub subject) cost(load traffic.Job, unloaded *record.Request) (total forecast.Cost) {
	prompts, tokens, reply := sub.prompts, 0, sub.prompts[0].OutputTokens
	batch := func(n, width, tokens int) forecast.Cost {
		return forecast.OfBatch(n, width, max(1, tokens-reply), reply, unloaded)
	}
	for _, r := range prompts {
		tokens += r.Tokens()
	}
	tokens /= len(prompts)
	total.Add(batch(withRepeats(len(prompts)), 1, tokens), 1)
	if width, rest := makeRoom(load); width > 0 {
		under := batch(withRepeats(len(prompts)), width, tokens)
		total.Add(under, 1)
		total.Add(forecast.Meanwhile(rest, under.Time, unloaded), 1)
	}
	total.Add(batch(withRepeats(len(checkset.Long(0))), 1, max(sub.longest, tokens)), 1)
	if sub.route != "" {
		total.Add(batch(1, 1, sub.longest), 1) // for the size of a token
		return total
	}
	const probes = 2 // for log-probabilities, and for the size of a token
	total.Add(forecast.OfBatch(probes, 1, checkset.Text(checkset.Filler(0, fillerBytes)).Tokens()/probes, 1, unloaded), 1)
	_, cached := checkset.Cached(0, 0)
	total.Add(batch(1+withRepeats(len(cached)), 1, cachedTokens), 1)
	return total
}

// sample asks e what the other side was asked, and returns a sample for each subject. others is empty if e is the first.
func (e *Endpoint) sample(specs []result.Spec, others []result.Sample) (samples []result.Sample, err error) {
	s := e.s
	if err := cmp.Or(s.Halted(), s.budget.spent()); err != nil {
		return nil, err
	}
	if err := e.open(s.inputs.need(heaviest(specs).Shape)); err != nil {
		return nil, err
	}
	for _, spec := range specs {
		j, err := s.inputs.job(spec, e.client)
		if err == nil {
			err = e.reach(j)
		}
		if err != nil {
			return nil, err
		}
	}
	plan, err := s.inputs.planCheck(specs, e.client)
	if err != nil {
		return nil, err
	}
	s.store.untouched = false
	q := &sampler{Endpoint: e}
	for _, q.subject = range plan.subjects {
		var other result.Sample
		for _, sample := range others {
			if sample.To == q.to {
				other = sample
			}
		}
		q.Sample = result.Sample{
			Config: e.Config.Name, Baseline: e.stored.Baseline, Model: e.client.For(q.to).Server().Model,
			To: q.to, Route: q.route, Chat: e.client.For(q.to).Chat(), Notes: slices.Clone(plan.notes),
		}
		q.askEverything(plan.load, other)
		samples = append(samples, q.Sample)
	}
	err = cmp.Or(q.allowed(), e.checkAlive())
	if err == nil && q.unanswered.Load() {
		err = e.checkGone("the output check", result.Key{Config: e.Config.Name})
	}
	return samples, err
}

// askEverything fills in the sample of the present subject.
// Embeddings and rerank routes seldom have a prefix cache, so theirs is not tested.
func (q *sampler) askEverything(load traffic.Job, other result.Sample) {
	q.failures.Store(0)
	q.logProbs = false
	if q.route == "" {
		q.learnLogProbs()
	}
	q.bytesPerToken = min(q.measureTokens(), mostBytesPerToken)
	q.LongBytes = q.bytes(q.longest, other.LongBytes)

	q.askAll(result.Idle, q.prompts, 1)
	q.askUnder(load, q.prompts)
	q.askAll(result.LongContext, q.long(q.LongBytes), 1)
	if q.route == "" {
		q.CachedBytes = q.bytes(cachedTokens, other.CachedBytes)
		q.askCached()
	}
}

// allowed returns why no further request may be sent, if none may.
func (q *sampler) allowed() error { return cmp.Or(context.Cause(q.s.ctx), q.s.budget.spent()) }

// learnLogProbs finds out whether the server takes a request for log-probabilities.
func (q *sampler) learnLogProbs() {
	q.logProbs = true
	answer, _ := q.ask(q.text("One, two, three,", 2))
	q.logProbs = answer.Error == ""
}

// measureTokens returns how many bytes of filler make a token, to two digits so that a token more or less changes no prompt.
func (q *sampler) measureTokens() float64 {
	const cautious = 2.5
	size := min(fillerBytes, cmp.Or(q.client.For(q.to).Server().Context/2, fillerBytes))
	if q.route != "" { // such a server may take far less than its context, but it does take the workload's inputs
		size = min(size, q.longest)
	}
	text := checkset.Filler(0, size)
	_, rec := q.ask(q.text(text+"So", 1))
	if tokens := rec.InputTokens - q.client.For(q.to).Server().TemplateTokens; tokens > 0 && text != "" {
		return plain.Round(float64(len(text))/float64(tokens), 2)
	}
	return cautious
}

// bytes returns the size of a prompt that comes to so many tokens with its reply, and fits the server's context with some to spare.
// The other side's size takes its place, if there is one and it fits.
func (q *sampler) bytes(tokens, other int) int {
	size := func(tokens int) int { return max(1, int(float64(tokens-checkset.ReplyTokens)*q.bytesPerToken)) }
	own, most := size(tokens*9/10), tokens*mostBytesPerToken
	if server := q.client.For(q.to).Server(); server.Context > 0 {
		own = size(min(tokens, server.Context*9/10-server.TemplateTokens))
		most = min(most, size(server.Context*95/100-server.TemplateTokens))
	}
	if other > 0 && other <= most {
		return other
	}
	return own
}

// ask sends a prompt, and once more if that fails.
func (q *sampler) ask(r workload.Request) (answer record.Answer, rec record.Request) {
	const tries, failuresToGiveUp = 2, 3
	if q.failures.Load() >= failuresToGiveUp {
		return record.Answer{Error: "not sent, after several failures in a row"}, record.New()
	}
	for range tries {
		if q.allowed() != nil || !q.s.budget.admit(r) {
			return record.Answer{Error: "not sent"}, record.New()
		}
		answer, rec = q.client.Greedy(q.s.ctx, r, fmt.Sprint("outputs-", q.sent.Add(1)), q.logProbs)
		q.s.budget.count(&rec)
		if answer.Error == "" {
			q.failures.Store(0)
			return answer, rec
		}
	}
	q.unanswered.Store(true)
	if !refusal(&rec) { // that is quick, and may be about this prompt alone
		q.failures.Add(1)
	}
	return answer, rec
}

// askAll adds a case for each prompt, with width of them in flight. It then asks the first few again.
func (q *sampler) askAll(condition result.Condition, prompts []workload.Request, width int) {
	const shown = 300
	cases := make([]result.Case, len(prompts))
	for i, r := range prompts {
		texts := plain.Each(r.Messages, func(m workload.Message) string { return m.Text })
		text := q.s.Settings.Secrets().Redact(strings.Join(texts, "\n"))
		cases[i] = result.Case{Condition: condition, ID: checkset.ID(r), Prompt: plain.Tail(text, shown)}
	}
	q.failures.Store(0)
	total := withRepeats(len(cases))
	var next atomic.Int64
	var workers sync.WaitGroup
	for range width {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < total; i = int(next.Add(1)) - 1 {
				answer, rec := q.ask(prompts[i%len(cases)])
				if i < len(cases) {
					cases[i].Answer = answer
				} else {
					cases[i-len(cases)].Again = &answer
				}
				if rec.CachedTokens > 0 {
					q.hits.Add(1)
				} else if rec.CachedTokens == 0 {
					q.misses.Add(1)
				}
			}
		})
	}
	workers.Wait()
	q.Cases = append(q.Cases, cases...)
}

// askUnder asks the prompts while a load is sent, trial after trial.
func (q *sampler) askUnder(load traffic.Job, prompts []workload.Request) {
	width, load := makeRoom(load)
	if width == 0 {
		q.Notes = append(q.Notes, "no load has more than one request in flight, so outputs were not compared under load")
		return
	}
	asking, done := context.WithCancel(q.s.ctx)
	var background sync.WaitGroup
	background.Go(func() {
		for answered := true; answered && asking.Err() == nil && q.allowed() == nil; {
			nonce := rand.Uint64()
			l := driveLoad(load, nonce, q.s.Settings.MaxInFlight)
			l.ID, l.Admit = fmt.Sprintf("outputs-load-%016x", nonce), q.s.budget.admit
			run := drive.Start(q.s.ctx, q.client, l)
			release := context.AfterFunc(asking, run.Stop)
			answered = false
			for r := range run.Records {
				q.s.budget.count(&r)
				answered = answered || r.OK()
			}
			release()
		}
	})
	if load.OpenLoop() {
		select {
		case <-time.After(traffic.Lead):
		case <-asking.Done():
		}
	}
	q.askAll(result.UnderLoad, prompts, width)
	done()
	background.Wait()
}

// askCached asks prompts whose opening the server has just seen.
func (q *sampler) askCached() {
	prime, prompts := checkset.Cached(q.CachedBytes, rand.Uint64()|1)
	q.failures.Store(0)
	q.ask(checkset.To(q.to, prime)[0])
	q.hits.Store(0)
	q.misses.Store(0)
	q.askAll(result.CacheHit, checkset.To(q.to, prompts...), 1)
	if q.hits.Load() == 0 && q.misses.Load() > 0 {
		q.Notes = append(q.Notes, q.qualify("the server reported no cache hit, so those prompts did not test its cache"))
	}
}
