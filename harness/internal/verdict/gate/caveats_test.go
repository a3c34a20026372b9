package gate

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/result"
	bf "github.com/slobench/slobench/harness/internal/result/benchfile"
)

func TestAVerdictCarriesTheFindings(t *testing.T) {
	t.Parallel()
	f := file(bf.TPOTP50, steady(.02))
	v, err := compare(t, configured(f, "cpu", "a"), configured(f, "cpu", "b"), "")
	require.NoError(t, err)
	assert.Equal(t, result.Passed, v.Outcome)
	assert.Contains(t, report.GateText(&v), `cpu: "a" against "b"`)
	assert.Contains(t, report.GateMarkdown(&v), "differ in cpu")

	v, err = compare(t, stating(4, around(32, .9, 10)...), stating(4, around(18, .9, 10)...), "")
	require.NoError(t, err)
	assert.Equal(t, result.Undecided, v.Outcome)
	assert.Contains(t, v.Reason, "their speeds may not be comparable")

	_, err = compare(t, f, file(bf.TPOTP50, repeat(0, 10)), "")
	assert.ErrorContains(t, err, "fell to 0")
}
