package session

import (
	"github.com/slobench/slobench/harness/internal/report/files"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/verdict/cause"
)

// explain adds to a gate's verdict the builds that it compared, and why the candidate did worse.
func (s *Session) explain(g *result.Gate) {
	own := []result.Source{{Run: s.run}}
	base := own
	if len(s.Settings.Baseline) > 0 {
		base = files.Compared(s.Settings.Baseline...)
	}
	cause.Explain(g, base, own)
}
