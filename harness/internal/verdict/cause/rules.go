package cause

import (
	"cmp"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
)

// A symptom is the part of a request's time that a metric measures.
type symptom int

const (
	notSpeed   symptom = iota
	firstToken         // queueing and prefill
	laterTokens
	wholeRequest
)

func symptomOf(unit string) symptom {
	_, unit = benchfile.SplitClass(unit)
	switch latency, _, _ := strings.Cut(unit, "-"); {
	case latency == "ttft":
		return firstToken
	case latency == "tpot", latency == "stall", latency == "itl":
		return laterTokens
	case latency == "e2e", unit == benchfile.PassRatio, strings.HasSuffix(unit, "/s"):
		return wholeRequest
	}
	return notSpeed
}

// The least moves that can matter.
const (
	fewestPreemptions = 1    // in 100 requests
	fewestHits        = 0.05 // of prompt tokens
	leastShare        = 0.1  // of a batch, or of an accepted length
)

// causes returns the figures that moved in a way which could explain a worse metric, the likeliest first: what the server
// did differently, and then where the time went. Time in decode is what TPOT measures, and so no cause of that.
func causes(unit string, s sides) (found []result.Finding) {
	symptom := symptomOf(unit)
	if symptom == notSpeed {
		return nil
	}
	add := func(explains bool, kind result.Kind, m move) {
		if explains {
			found = append(found, result.Finding{Kind: kind, Value: m.now, Against: m.was})
		}
	}
	least := s.move(meanE2E).material()
	if symptom == firstToken {
		least = s.move(meanTTFT).material()
	}
	queue, prefill, decode := s.move(queueTime), s.move(prefillTime), s.move(decodeTime)
	preempted, accepted, running, hits := s.move(preemptions), s.move(acceptedLength), s.move(batch), s.move(reportedHits)
	if !hits.known || hits.was == 0 {
		hits = s.move(countedHits)
	}

	// Slower decoding holds up a first token only through the queue, and a prefill holds up later tokens only of other requests.
	shared := !slices.ContainsFunc(s.next, func(l *result.Load) bool { return l.Concurrency == 1 })
	queued := queue.rose(least) && symptom != laterTokens
	decodeCounts, prefillCounts := symptom != firstToken || queued, symptom != laterTokens || shared
	longerPrefill := prefill.rose(least) || queued && prefill.rose(s.move(meanE2E).material())
	if tpot := s.move(meanTPOT); symptom == laterTokens { // if every step is slower, prefill has only the same cause
		longerPrefill = prefill.rose(0) && prefill.by()*tpot.was > 2*tpot.by()*prefill.was && prefill.by()*running.now > least
	}
	longerDecode := decode.rose(least) || queued && decode.rose(leastShare*decode.was)

	add(preempted.rose(fewestPreemptions), result.MorePreemptions, preempted)
	add(hits.fell(fewestHits) && prefillCounts && (!prefill.known || prefill.by() > 0), result.FewerCacheHits, hits)
	add(accepted.fell(leastShare*accepted.was) && decodeCounts, result.FewerAccepted, accepted)
	// A batch also follows from the speed and the load. It is a cause only if requests moved between it and the queue.
	add(running.fell(leastShare*running.was) && shared && (queued || !queue.known && symptom != laterTokens), result.SmallerBatch, running)
	add(running.rose(leastShare*running.was) && symptom == laterTokens && queue.fell(0), result.LargerBatch, running)
	mechanisms := len(found)
	add(longerPrefill && prefillCounts, result.LongerPrefill, prefill)
	add(longerDecode && decodeCounts && symptom != laterTokens, result.LongerDecode, decode)
	slices.SortStableFunc(found[mechanisms:], func(a, b result.Finding) int { return cmp.Compare(b.Value-b.Against, a.Value-a.Against) })
	add(queued, result.LongerQueue, queue)

	add(found == nil && (queue.known || prefill.known || running.known || preempted.known), result.Unexplained, move{})
	add(found == nil, result.NoServerFigures, move{})
	return found
}
