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

	"github.com/slobench/slobench/harness/internal/client/dialect"
	"github.com/slobench/slobench/harness/internal/client/drive"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/traffic/forecast"
	"github.com/slobench/slobench/harness/internal/traffic/quiz"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// A sampler asks one server the prompts of the output check.
type sampler struct {
	*Endpoint
	result.Sample
	logProbs      bool
	bytesPerToken float64

	sent     atomic.Int64
	failures atomic.Int64 // in a row, under the present condition
	hits     atomic.Int64 // replies that the server says met its cache
	misses   atomic.Int64 // and those that it says did not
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

// extremes returns the heaviest of the loads, and the tokens of the longest request in any.
func (s *Session) extremes(specs []result.Spec, client *dialect.Client) (load traffic.Job, longest int, err error) {
	for _, spec := range specs {
		j, err := s.job(spec, client)
		if err != nil {
			return load, 0, err
		}
		if longest = max(longest, quiz.Longest(j)); spec.Name == heaviest(specs).Name {
			load = j
		}
	}
	return load, longest, nil
}

// makeRoom returns how many prompts go at once under a load, and what is left of the load. In a closed loop they take up to half of its places.
func makeRoom(load traffic.Job) (width int, rest traffic.Job) {
	if width = 8; !load.OpenLoop() {
		width = min(width, load.Concurrency/2)
		load.Concurrency -= width
	}
	return width, load
}

// sampleCost returns what [Endpoint.sample] is expected to send, condition by condition.
func (s *Session) sampleCost(load traffic.Job, longest int, unloaded *record.Request) (total forecast.Cost) {
	batch := func(n, width, tokens int) forecast.Cost {
		return forecast.OfBatch(n, width, max(1, tokens-quiz.ReplyTokens), quiz.ReplyTokens, unloaded)
	}
	prompts, tokens := quiz.Prompts(s.sources.Own), 0
	for _, r := range prompts {
		tokens += r.Tokens()
	}
	tokens /= len(prompts)
	const probes = 2 // for log-probabilities, and for the size of a token
	total.Add(forecast.OfBatch(probes, 1, quiz.Text(quiz.Filler(0, fillerBytes)).Tokens()/probes, 1, unloaded), 1)
	total.Add(batch(withRepeats(len(prompts)), 1, tokens), 1)
	if width, rest := makeRoom(load); width > 0 {
		under := batch(withRepeats(len(prompts)), width, tokens)
		total.Add(under, 1)
		total.Add(forecast.Meanwhile(rest, under.Time, unloaded), 1)
	}
	total.Add(batch(withRepeats(len(quiz.Long(0))), 1, max(longest, tokens)), 1)
	_, cached := quiz.Cached(0, 0)
	total.Add(batch(1+withRepeats(len(cached)), 1, cachedTokens), 1)
	return total
}

// sample asks e what the other side was asked. That is the zero value if e is the first.
func (e *Endpoint) sample(specs []result.Spec, other result.Sample) (result.Sample, error) {
	s := e.s
	if err := cmp.Or(s.Halted(), s.allowed.spent()); err != nil {
		return result.Sample{}, err
	}
	if err := e.open(s.need(heaviest(specs).Shape)); err != nil {
		return result.Sample{}, err
	}
	load, longest, err := s.extremes(specs, e.client)
	if err != nil {
		return result.Sample{}, err
	}
	s.untouched = false
	q := &sampler{Endpoint: e, Sample: result.Sample{
		Config: e.Config.Name, Baseline: e.stored.Baseline, Model: e.client.Server().Model, Chat: e.client.Chat(),
	}}
	q.learnLogProbs()
	q.bytesPerToken = min(q.measureTokens(), mostBytesPerToken)
	q.LongBytes, q.CachedBytes = q.bytes(longest, other.LongBytes), q.bytes(cachedTokens, other.CachedBytes)

	prompts := quiz.Prompts(s.sources.Own)
	q.askAll(result.Idle, prompts, 1)
	q.askUnder(load, prompts)
	q.askAll(result.LongContext, quiz.Long(q.LongBytes), 1)
	q.askCached()

	return q.Sample, cmp.Or(q.allowed(), e.checkAlive())
}

// allowed returns why no further request may be sent, if none may.
func (q *sampler) allowed() error { return cmp.Or(context.Cause(q.s.ctx), q.s.allowed.spent()) }

// learnLogProbs finds out whether the server takes a request for log-probabilities.
func (q *sampler) learnLogProbs() {
	r := quiz.Text("One, two, three,")
	r.OutputTokens, q.logProbs = 2, true
	answer, _ := q.ask(r)
	q.logProbs = answer.Error == ""
}

// measureTokens returns how many bytes of filler make a token, to two digits so that a token more or less changes no prompt.
func (q *sampler) measureTokens() float64 {
	const cautious = 2.5
	text := quiz.Filler(0, min(fillerBytes, cmp.Or(q.client.Server().Context/2, fillerBytes)))
	r := quiz.Text(text + "So")
	r.OutputTokens = 1
	_, rec := q.ask(r)
	if tokens := rec.InputTokens - q.client.Server().TemplateTokens; tokens > 0 && text != "" {
		return plain.Round(float64(len(text))/float64(tokens), 2)
	}
	return cautious
}

// bytes returns the size of a prompt that comes to so many tokens with its reply, and fits the server's context with some to spare.
// The other side's size takes its place, if there is one and it fits.
func (q *sampler) bytes(tokens, other int) int {
	size := func(tokens int) int { return max(1, int(float64(tokens-quiz.ReplyTokens)*q.bytesPerToken)) }
	own, most := size(tokens*9/10), tokens*mostBytesPerToken
	if server := q.client.Server(); server.Context > 0 {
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
		if q.allowed() != nil || !q.s.allowed.admit(r) {
			return record.Answer{Error: "not sent"}, record.New()
		}
		answer, rec = q.client.Greedy(q.s.ctx, r, fmt.Sprint("outputs-", q.sent.Add(1)), q.logProbs)
		if q.s.allowed.count(&rec); answer.Error == "" {
			q.failures.Store(0)
			return answer, rec
		}
	}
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
		var texts []string
		for _, m := range r.Messages {
			texts = append(texts, m.Text)
		}
		text := q.s.Settings.Secrets().Redact(strings.Join(texts, "\n"))
		cases[i] = result.Case{Condition: condition, ID: quiz.ID(r), Prompt: plain.Tail(text, shown)}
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
			l.ID, l.Admit = fmt.Sprintf("outputs-load-%016x", nonce), q.s.allowed.admit
			run := drive.Start(q.s.ctx, q.client, l)
			release := context.AfterFunc(asking, run.Stop)
			answered = false
			for r := range run.Records {
				q.s.allowed.count(&r)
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
	prime, prompts := quiz.Cached(q.CachedBytes, rand.Uint64()|1)
	q.failures.Store(0)
	q.ask(prime)
	q.hits.Store(0)
	q.misses.Store(0)
	q.askAll(result.CacheHit, prompts, 1)
	if q.hits.Load() == 0 && q.misses.Load() > 0 {
		q.Notes = append(q.Notes, q.qualify("the server reported no cache hit, so those prompts did not test its cache"))
	}
}
