package session_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/verdict/gate"
)

// servingTrials stores n trials in a new directory, and returns their bench.txt.
func (r *rig) servingTrials(n int, variables ...string) string {
	r.out = r.TempDir()
	require.NoError(r, os.WriteFile(filepath.Join(r.out, "data.jsonl"), []byte(`{"prompt": "a"}`+"\n"+`{"prompt": "b c"}`), 0o600))
	s := r.open(result.ServingSuite, append([]string{"RATES=2", "REQUESTS=4"}, variables...)...)
	_, err := r.table(s, result.ServingSuite, slices.Repeat(rateSpecs(s), n))
	require.NoError(r, err)
	return r.file(result.ServingSuite, benchfile.FileName)
}

func (r *rig) gateTexts(base, next string) (result.Gate, error) {
	var files []benchfile.File
	for _, text := range []string{base, next} {
		path := filepath.Join(r.TempDir(), benchfile.FileName)
		require.NoError(r, os.WriteFile(path, []byte(text), 0o600))
		f, err := benchfile.Read(path)
		require.NoError(r, err)
		files = append(files, f)
	}
	v, err := gate.Compare(files[:1], files[1], gate.Options{})
	wording.StoreGate(&v)
	return v, err
}

// unrecorded takes out of a bench.txt what older versions did not write.
func unrecorded(text string) string {
	return regexp.MustCompile(`# (sent|setup):.*\n| [\d.]+ (reply-tokens|replies)\b`).ReplaceAllString(text, "")
}

func TestAnotherSeedIsRefusedWhereItChangesWhatIsSent(t *testing.T) {
	for variable, matters := range map[string]bool{
		"OUTPUT_TOKENS=uniform:4:12": true, "INPUT_TOKENS=uniform:32:96": true, "ARRIVAL=poisson": true, "DATASET=data.jsonl": true,
		"ARRIVAL=even": false, "PREFIX_TOKENS=16": false,
	} {
		t.Run(variable, func(t *testing.T) {
			inBubble(t, twentyASecond, func(r *rig) {
				seeded := func(seed string) string {
					if variable == "DATASET=data.jsonl" {
						return r.servingTrials(1, "ARRIVAL=even", variable, seed, "INPUT_TOKENS=")
					}
					return r.servingTrials(1, "ARRIVAL=even", variable, seed)
				}
				base, next := seeded("SEED=1"), seeded("SEED=2")
				if _, err := r.gateTexts(base, next); matters {
					assert.Regexp(r, `seed\W+"1"[^"]+"2"`, err)
				} else {
					assert.NoError(r, err)
				}
				_, err := r.gateTexts(unrecorded(base), next)
				assert.NoError(r, err, "a baseline that did not record its seed")
			})
		})
	}
}

func TestAnotherSetupIsNamed(t *testing.T) {
	inBubble(t, twentyASecond, func(r *rig) {
		base := r.servingTrials(1)
		for variable, want := range map[string]struct{ name, was, now string }{
			"GPUS=8":   {"gpus", "1", "8"},
			"API=chat": {"route", "/v1/completions", "/v1/chat/completions"},
			`EXTRA_BODY={"top_k": 1, "api_key": "hunter2-hunter2"}`: {"extra-body", "none", `\w{8}:api_key,top_k`},
			"WARMUP=3":               {"warmup", "1", "3"},
			"DROP_FIELDS=min_tokens": {"drop-fields", "none", "min_tokens"},
		} {
			next := r.servingTrials(1, variable)
			assert.NotContains(r, next, "hunter2")
			verdict, err := r.gateTexts(base, next)
			require.NoError(r, err, variable)
			assert.True(r, slices.ContainsFunc(verdict.Differences, func(f result.Finding) bool {
				return f.Kind == result.SetupDiffers && f.Name == want.name && f.Was == want.was &&
					regexp.MustCompile("^"+want.now+"$").MatchString(f.Now)
			}), "%s: %+v", variable, verdict.Differences)

			verdict, err = r.gateTexts(unrecorded(base), next)
			require.NoError(r, err, variable)
			assert.Empty(r, verdict.Differences, variable)
		}
		verdict, err := r.gateTexts(r.servingTrials(1, `EXTRA_BODY={"api_key": "first-key"}`),
			r.servingTrials(1, `EXTRA_BODY={"api_key": "second-key"}`))
		require.NoError(r, err)
		assert.Empty(r, verdict.Differences, "not even a hash of a secret is stored")
	})
}

func TestAServerThatEndsRepliesEarlyDoesNotPass(t *testing.T) {
	early := twentyASecond
	early.EOSAfter = 8
	inBubble(t, twentyASecond, func(r *rig) {
		natural := []string{"OUTPUT_TOKENS=32", "IGNORE_EOS=0"}
		base := r.servingTrials(10, natural...)
		r.baseline, r.server = r.server, r.serve(early)
		next := r.servingTrials(10, natural...)
		shortened := func(verdict result.Gate, err error) {
			require.NoError(r, err)
			assert.Equal(r, result.WorkShifted, verdict.Why.Kind)
			assert.InDeltaSlice(r, []float64{32, 8}, []float64{verdict.Comparisons[0].Base, verdict.Comparisons[0].New}, 1e-6)
		}
		shortened(r.gateTexts(base, next))
		shortened(r.gateTexts(unrecorded(base), next))

		r.out = r.TempDir()
		shortened(r.compare(append(natural, "BASELINE_URL="+baselineURL)...))
	})
}
