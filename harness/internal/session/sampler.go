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

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/client/dialect"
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
	how           dialect.Asking
	bytesPerToken float64

	unanswered atomic.Bool // some prompt got no answer
	limited    atomic.Bool // a rate limit has outlasted the wait for it, and nothing was answered since
	sent       atomic.Int64
	failures   atomic.Int64 // in a row, under the present condition
	hits       atomic.Int64 // replies that the server says met its cache
	misses     atomic.Int64 // and those that it says did not
}

const (
	fillerBytes       = 2000 // of the prompt that shows how many make a token
	cachedTokens      = 400  // more than the largest blocks in which servers cache a prompt
	mostAtOnce        = 8
	mostBytesPerToken = 16 // whatever a file or a server says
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
	width = mostAtOnce
	if !load.OpenLoop() {
		width = min(width, load.Concurrency/2)
		load.Concurrency -= width
	}
	return width, load
}

// together returns how many prompts go at once in place of a load.
func together(load traffic.Job) int { return min(mostAtOnce, cmp.Or(load.Concurrency, mostAtOnce)) }

// cost returns what [Endpoint.sample] is expected to send to a subject, condition by condition.
func (sub subject) cost(load traffic.Job, unloaded *record.Request) (total forecast.Cost) {
	add := func(questions []checkset.Question, n, width int) time.Duration {
		all := lo.SumBy(questions, checkset.Question.Tokens) / len(questions)
		reply := lo.SumBy(questions, func(q checkset.Question) int { return q.OutputTokens }) / len(questions)
		cost := forecast.OfBatch(n, width, max(1, all-reply), reply, unloaded)
		total.Add(cost, 1)
		return cost.Time
	}
	own, long := sub.set.Own(), sub.long(0)
	add(own, withRepeats(len(own)), 1)
	if width, rest := makeRoom(load); width > 0 {
		total.Add(forecast.Meanwhile(rest, add(own, withRepeats(len(own)), width), unloaded), 1)
	}
	reply := long[0].OutputTokens
	total.Add(forecast.OfBatch(withRepeats(len(long)), 1, max(1, sub.longest-reply, long[0].Tokens()-reply), reply, unloaded), 1)
	if sub.route != "" {
		total.Add(forecast.OfBatch(1, 1, sub.longest, 0, unloaded), 1) // for the size of a token
		return total
	}
	add([]checkset.Question{sub.text("", 1), sub.text(checkset.Filler(0, fillerBytes), 1)}, 2, 1) // for log-probabilities, and for that
	_, cached := checkset.Cached(sub.to, 0, 0)
	total.Add(forecast.OfBatch(1+withRepeats(len(cached)), 1, cachedTokens-reply, reply, unloaded), 1)
	full := sub.set.FullLength(0)
	add(full, len(full), together(load))
	if chat := sub.set.Chat(0); sub.chat {
		add(chat, len(chat), together(load))
	}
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
			Config: e.Config.Name, Baseline: e.stored.Baseline, Start: len(e.stored.Ready), Model: e.client.For(q.to).Server().Model,
			Time: time.Now(), To: q.to, Route: q.route, Chat: e.client.For(q.to).Chat(), Notes: slices.Clone(plan.notes),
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
	q.how = dialect.Asking{}
	if q.route == "" {
		q.learnLogProbs()
	}
	q.bytesPerToken = min(q.measureTokens(), mostBytesPerToken)
	q.LongBytes = q.bytes(q.longest, other.LongBytes)

	own := q.own(other, q.s.Settings.Secrets())
	q.askAll(result.Idle, own, withRepeats(len(own)), 1)
	q.askUnder(load, own)
	long := q.long(q.LongBytes)
	q.askAll(result.LongContext, long, withRepeats(len(long)), 1)
	if q.route != "" {
		return
	}
	q.CachedBytes = q.bytes(cachedTokens, other.CachedBytes)
	q.askCached()

	// Long replies cost the most, so they go together and none is asked twice.
	context := q.client.For(q.to).Server().Context
	full := q.set.FullLength(context)
	q.askAll(result.FullLength, full, len(full), together(load))
	if chat := q.set.Chat(context); q.chat && !q.Chat {
		q.how.Chat = true
		q.askAll(result.OnChat, chat, len(chat), together(load))
	}
}

// allowed returns why no further request may be sent, if none may.
func (q *sampler) allowed() error { return cmp.Or(context.Cause(q.s.ctx), q.s.budget.spent()) }

// learnLogProbs finds out whether the server takes a request for log-probabilities. Only an answer without them shows that it does not.
func (q *sampler) learnLogProbs() {
	q.how.LogProbs = true
	q.how.LogProbs = !q.ask(q.text("One, two, three,", 2)).unscored
}

// measureTokens returns how many bytes of filler make a token, to two digits so that a token more or less changes no prompt.
func (q *sampler) measureTokens() float64 {
	const cautious = 2.5
	size := min(fillerBytes, cmp.Or(q.client.For(q.to).Server().Context/2, fillerBytes))
	if q.route != "" { // such a server may take far less than its context, but it does take the workload's inputs
		size = min(size, q.longest)
	}
	text := checkset.Filler(0, size)
	rec := q.ask(q.text(text+"So", 1)).rec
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

// An attempt is what came of sending a question.
type attempt struct {
	record.Answer
	rec      record.Request
	unscored bool // it was answered only without log-probabilities
}

func (a *attempt) failed() bool { return a.Error != "" }

// ask sends a question until it is answered, or has failed too often for chance. After a question that did, it tries only once.
func (q *sampler) ask(question checkset.Question) (a attempt) {
	const mostTries, failuresToGiveUp, longestPause = 3, 3, 10 * time.Second
	if q.failures.Load() >= failuresToGiveUp {
		return attempt{Answer: record.Answer{Error: "not sent, after several failures in a row", Limited: q.limited.Load()}, rec: record.New()}
	}
	tries := lo.Ternary(q.failures.Load() == 0, mostTries, 1)
	for try := 1; ; try++ {
		a = q.sendPatiently(question, q.how)
		if a.failed() && !a.Limited && q.how.LogProbs && (a.rec.Status != record.Timeout || try == tries) {
			a = q.doWithoutLogProbs(question, a)
		}
		if !a.failed() {
			q.failures.Store(0)
			return a
		}
		if a.Limited || try == tries {
			break
		}
		if !refusal(&a.rec) {
			q.pause(min(cmp.Or(a.RetryAfter, time.Duration(try)*time.Second/2), longestPause))
		}
	}
	q.unanswered.Store(true)
	if !refusal(&a.rec) { // that is quick, and may be about this prompt alone
		q.failures.Add(1)
	}
	return a
}

// doWithoutLogProbs follows a failure, since some servers give log-probabilities on only some routes, or not together with tools.
// Unless it was a refusal, they are to blame only if they fail again once the server has answered without them.
func (q *sampler) doWithoutLogProbs(question checkset.Question, failure attempt) attempt {
	how := q.how
	how.LogProbs = false
	without := q.sendPatiently(question, how)
	if without.failed() {
		return without
	}
	if !refusal(&failure.rec) || failure.rec.Status == record.Refused {
		if with := q.sendPatiently(question, q.how); !with.failed() || with.Limited {
			return with
		}
	}
	without.unscored = true
	return without
}

// sendPatiently waits out a rate limit, for about as long as a quota by the minute lasts.
func (q *sampler) sendPatiently(question checkset.Question, how dialect.Asking) attempt {
	const patience = 90 * time.Second
	var waited time.Duration
	for {
		a := q.send(question, how)
		wait := max(a.RetryAfter, waited/2, time.Second)
		waited += wait
		if !a.Limited || q.limited.Load() || waited > patience {
			q.limited.Store(a.Limited)
			return a
		}
		q.pause(wait)
	}
}

func (q *sampler) pause(d time.Duration) {
	if q.allowed() != nil {
		return
	}
	select {
	case <-time.After(d):
	case <-q.s.ctx.Done():
	}
}

func (q *sampler) send(question checkset.Question, how dialect.Asking) attempt {
	if q.allowed() != nil || !q.s.budget.admit(question.Request) {
		return attempt{Answer: record.Answer{Error: "not sent"}, rec: record.New()}
	}
	how.Forced, how.Whole = question.Forced, question.Longest
	answer, rec := q.client.Greedy(q.s.ctx, question.Request, fmt.Sprint("outputs-", q.sent.Add(1)), how)
	q.s.budget.count(&rec)
	return attempt{Answer: answer, rec: rec}
}

// thin keeps only some of a large batch's vectors, evenly spread. They are others for each n, so that every place is covered.
func thin(vectors [][]float32, n int) {
	const kept = 16
	stride := (len(vectors) + kept - 1) / kept
	for i, vector := range vectors {
		if len(vector) > 1 && (i+n)%stride != 0 { // a score takes no room
			vectors[i] = nil
		}
	}
}

// askAll adds a case for each question, with width of them in flight. It then asks the first few again, up to a total.
func (q *sampler) askAll(condition result.Condition, questions []checkset.Question, total, width int) {
	const shown = 300
	cases, secrets := make([]result.Case, len(questions)), q.s.Settings.Secrets()
	for i, question := range questions {
		texts := plain.Each(question.Messages, func(m workload.Message) string { return m.Text })
		text := secrets.Redact(strings.Join(texts, "\n"))
		cases[i] = result.Case{Condition: condition, ID: question.ID(secrets), Prompt: plain.Tail(text, shown), Kind: question.Kind}
	}
	q.failures.Store(0)
	var next atomic.Int64
	var workers sync.WaitGroup
	for range width {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < total; i = int(next.Add(1)) - 1 {
				a := q.ask(questions[i%len(cases)])
				answer, rec := a.Answer, a.rec
				thin(answer.Vectors, i%len(cases))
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
func (q *sampler) askUnder(load traffic.Job, questions []checkset.Question) {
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
	q.askAll(result.UnderLoad, questions, withRepeats(len(questions)), width)
	done()
	background.Wait()
}

// askCached asks prompts whose opening the server has just seen.
func (q *sampler) askCached() {
	prime, questions := checkset.Cached(q.to, q.CachedBytes, rand.Uint64()|1)
	q.failures.Store(0)
	q.ask(prime)
	q.hits.Store(0)
	q.misses.Store(0)
	q.askAll(result.CacheHit, questions, withRepeats(len(questions)), 1)
	if q.hits.Load() == 0 && q.misses.Load() > 0 {
		q.Notes = append(q.Notes, q.qualify("the server reported no cache hit, so those prompts did not test its cache"))
	}
}
