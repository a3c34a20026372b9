package report_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/report/html"
	"github.com/slobench/slobench/harness/internal/result"
)

func TestPromptsAndRepliesStayText(t *testing.T) {
	const hostile = "<script>\x1b[2J\n::error::x ##[error] [link](y)"
	check := &result.OutputCheck{Outcome: result.Failed, Reason: hostile, Notes: []string{hostile}, Conditions: []result.OutputComparison{{
		Condition: result.Idle, Outcome: result.Failed, Note: hostile,
		Example: &result.Parting{Prompt: hostile, Common: hostile, Base: hostile, New: hostile, Error: hostile},
	}}}
	run := &result.Run{Status: result.Failed, Gate: &result.Gate{Outputs: check}}
	var page strings.Builder
	require.NoError(t, html.Write(&page, html.Source{Source: result.Source{Run: run, Records: result.Records(t.TempDir())}}))
	marked := []string{report.OutputMarkdown(check), report.Markdown(run), page.String()}
	for _, text := range append(marked, report.OutputText(check), report.Text(run)) {
		assert.Contains(t, text, "baseline then:")
		for _, active := range []string{"\x1b", "\n::error::", "##[error]"} {
			assert.NotContains(t, text, active)
		}
	}
	for _, text := range marked {
		assert.NotContains(t, text, "<script>")
	}
	assert.NotContains(t, marked[0]+marked[1], "[link](y)")
}
