package bench

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
)

func TestAReleasedRunGivesTheUnitsAndValuesThatItStored(t *testing.T) {
	for _, name := range []string{"capacity", "embeddings", "failed", "generation", "mix", "rerank", "server-timings", "serving", "sweep"} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join("../../../../e2e/testdata/released/56bdb89/runs", name)
			run, err := result.Read(dir)
			require.NoError(t, err)
			stored, err := benchfile.Read(dir)
			require.NoError(t, err)

			built := File(run, run.Loads)
			require.NotEmpty(t, built.Results)
			require.Len(t, built.Results, len(stored.Results))
			for i, want := range stored.Results {
				assert.Equal(t, want.Name, built.Results[i].Name)
				values := slices.DeleteFunc(built.Results[i].Values, func(v benchfile.Value) bool {
					class, _ := benchfile.SplitClass(v.Unit)
					return class != "" || v.Unit == benchfile.PromptLength && name != "embeddings" && name != "rerank" // that release had neither
				})
				require.Len(t, values, len(want.Values))
				for k, v := range values {
					assert.Equal(t, want.Values[k].Unit, v.Unit)
					assert.InDelta(t, want.Values[k].Value, v.Value, 1e-6, v.Unit) // run.json rounds its times
					assert.Equal(t, stored.Unit(v.Unit), built.Unit(v.Unit))
				}
			}
		})
	}
}
