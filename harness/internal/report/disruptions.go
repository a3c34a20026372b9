package report

import (
	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

func isDisruption(f result.Finding) bool {
	return f.Kind == result.HadOutage || f.Kind == result.CutStreams
}

// worstDisruptions returns the load with the longest outage, and the one with the most cut streams. Either may be nil.
func (s *subject) worstDisruptions() (outage, cut *result.Load) {
	for _, l := range s.loads {
		if longest := l.Summary.NotableOutage(); longest > 0 && (outage == nil || longest > outage.Summary.NotableOutage()) {
			outage = l
		}
		if measured(l) && l.Summary.Cut > 0 && (cut == nil || l.Summary.Cut > cut.Summary.Cut) {
			cut = l
		}
	}
	return outage, cut
}

func (s *subject) cutStreams() int {
	return lo.SumBy(s.loads, func(l *result.Load) int { return lo.FromPtr(l.Summary).Cut - lo.FromPtr(l.Summary).CutLater })
}

// disruptions names the run's longest outage and its cut streams, unless the claim of a failure has done so.
func (s *subject) disruptions() (said statement) {
	claimed := func(kind result.Kind, l *result.Load) bool {
		return s.Outcome == result.Failed && s.Problems[0].Kind == kind && s.Problems[0].Key() == l.Key()
	}
	outage, cut := s.worstDisruptions()
	if outage != nil && !claimed(result.OutageTooLong, outage) {
		said = append(said, capital(wording.Outage(outage, s.named(outage))))
	}
	if all := s.cutStreams(); cut != nil && (all > cut.Summary.Cut || !claimed(result.TooManyCut, cut)) {
		said = append(said, "In all, "+wording.Cut(all, cut, s.named(cut)))
	}
	return said
}

// disrupted is [subject.disruptions] in a few words, and empty if there was none.
func (s *subject) disrupted() string {
	var had []string
	outage, cut := s.worstDisruptions()
	if outage != nil {
		had = append(had, "an outage of "+wording.Seconds(outage.Summary.NotableOutage()))
	}
	if cut != nil {
		had = append(had, plain.Count(s.cutStreams(), "cut stream"))
	}
	return plain.List(had)
}
