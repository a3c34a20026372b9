package capacity

import (
	"fmt"
	"math"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

func (s *search) capacity() result.Capacity {
	c := result.Capacity{
		Rate: s.passed, Lower: s.passed, Saturation: s.saturation.rate, Required: s.required(), RequiredRate: s.Required,
		BudgetSpent: s.spent, Elapsed: s.elapsed, Probes: s.findings, Dropped: s.dropped(), Hurried: s.hurried != "",
	}
	if upper := s.upper(); !math.IsInf(upper, 1) {
		c.Upper = upper
	}
	c.Note = s.answer(c) + s.caveats(c)
	return c
}

func (s *search) answer(c result.Capacity) string {
	rate, upper := perSecond(c.Rate), perSecond(c.Upper)
	switch {
	case s.hopeless:
		return "no rate passes: requests miss the SLO even one at a time"
	case c.Dropped:
		return "dropped, since it failed at " + upper + " and had to hold " + perSecond(s.Bar)
	case c.Rate == 0 && !math.IsInf(s.failed, 1):
		return "no rate passed, down to " + perSecond(s.failed)
	case c.Rate == 0:
		return "no rate could be judged"
	case c.Upper == 0:
		return "at least " + rate + ": no rate was shown to fail"
	case c.Upper == s.failed:
		return rate + " passed and " + upper + " failed"
	}
	return rate + " passed and the server saturates at " + upper
}

func (s *search) caveats(c result.Capacity) (text string) {
	if s.unjudged < s.upper() {
		text += fmt.Sprintf("; the capacity may be higher, since %s was not judged (%s)", perSecond(s.unjudged), s.obstacle)
	} else if c.Rate > 0 && c.Upper == 0 && c.Rate*resolution*s.latency >= float64(s.MaxConcurrency) {
		text += fmt.Sprintf("; a higher rate would put over %d requests in flight", s.MaxConcurrency)
	}
	if s.hurried != "" {
		text += "; the search was short of time, and the probe that passed " + s.hurried
	}
	if s.spent {
		text += "; the budget ran out before the search ended"
	}
	if s.lacked > 0 {
		text += fmt.Sprintf(" (the next probe needed at least %v)", seconds(math.Ceil(s.lacked)))
	}
	return text
}

func perSecond(rate float64) string { return plain.Figure(rate) + "/s" }
