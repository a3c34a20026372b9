package cli

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/internal/corpus"
)

func importedText(t *testing.T, path string) string {
	stdout, _, err := execConverter(importCommand(), path)
	require.NoError(t, err)
	return stdout
}

// tenImported imports ten runs of 100 requests with the given lengths and further fields.
func tenImported(t *testing.T, in, out float64, fields string) string {
	var lines strings.Builder
	for i := range 10 {
		rate := 4 + float64(i)/1000
		fmt.Fprintf(&lines, `{"request_rate": 4, "duration": 25, "completed": 100, "total_input_tokens": %v, "total_output_tokens": %v, `+
			`"request_throughput": %v, "output_throughput": %v, "total_token_throughput": %v, %s}`+"\n",
			100*in, 100*out, rate, rate*out, rate*(in+out), fields)
	}
	return importedText(t, converterInput(t, lines.String()))
}

// asFirstReleased takes out what the first release did not write.
func asFirstReleased(text string) string {
	return regexp.MustCompile(`# (sent|setup):.*\n| \S+ (\w+-tokens|replies)\b`).ReplaceAllString(text, "")
}

// gateTexts returns what the gate printed, or why it refused.
func gateTexts(t *testing.T, base, next string) string {
	stdout, _, err := execConverter(gateCommand(), converterInput(t, base), converterInput(t, next))
	if stdout == "" {
		return "refused: " + err.Error()
	}
	return stdout
}

// slowerTTFT matches a row of the gate's table.
const slowerTTFT = `(?m)^ttft-\S+ .* FAILED$`

// shortReplies matches the refusal of replies of 20 tokens against those of 200.
const shortReplies = `refused: .*replies.* 200 \D+ 20 `

func TestImportsAreComparedOnlyIfAlike(t *testing.T) {
	const (
		vllm   = `"median_ttft_ms": 100`
		random = vllm + `, "dataset_name": "random", "random_input_len": 2000, "random_output_len": 200, "random_range_ratio": `

		shortPrompts = `refused: .*prompts.* 2000 \D+ 1000 `
		otherPrompts = `refused: .* workload\W+"about 1000 [^"]+"[^"]+"about 1100 `
	)
	type side struct {
		in, out float64
		fields  string
	}
	for _, c := range []struct {
		name           string
		base, next     side
		want, released string // the second is against a baseline that the first release imported
	}{
		{"short replies", side{2000, 200, random + "1"}, side{2000, 20, random + "1"}, shortReplies, shortReplies},
		{"short prompts", side{2000, 200, random + "1"}, side{1000, 200, random + "1"}, shortPrompts, shortPrompts},
		{"another range", side{1000, 100, random + "0"}, side{2000, 200, random + "1.0"},
			`refused: .* random_range_ratio\W+"0"[^"]+"1"`, `refused: .*prompts.* 1000 \D+ 2000 `},
		{"replies rounded apart", side{1000, 204.5, vllm}, side{1000, 205.4, vllm}, "PASSED", "PASSED"},
		{"prompts rounded apart", side{1049, 200, vllm}, side{1051, 200, vllm}, "PASSED", "PASSED"},
		{"other prompts", side{1000, 200, vllm}, side{1100, 200, vllm}, otherPrompts, otherPrompts},
		{"more prompts", side{9, 9, vllm + `, "num_prompts": 100`}, side{9, 9, vllm + `, "num_prompts": 500, "failed": 0`},
			"refused: .* num_prompts", "PASSED"},
		{"bursts", side{9, 9, vllm + `, "burstiness": 1.0`}, side{9, 9, vllm + `, "burstiness": 0.1`}, "refused: .* burstiness", "PASSED"},
		{"a ramp", side{9, 9, vllm}, side{9, 9, vllm + `, "ramp_up_strategy": "linear"`}, "refused: .* ramp_up", "PASSED"},
		{"seconds, tripled", side{9, 9, `"median_ttft": 0.25`}, side{9, 9, `"median_ttft": 0.75`}, slowerTTFT, slowerTTFT},
	} {
		t.Run(c.name, func(t *testing.T) {
			base, next := tenImported(t, c.base.in, c.base.out, c.base.fields), tenImported(t, c.next.in, c.next.out, c.next.fields)
			assert.Regexp(t, c.want, gateTexts(t, base, next))
			assert.Regexp(t, c.released, gateTexts(t, asFirstReleased(base), next))
		})
	}
}

func TestImportsInTheCorpus(t *testing.T) {
	for _, c := range []struct{ base, next, want string }{
		{"sglang-short/old", "sglang-short/new", shortReplies},
		{"sglang-range/ratio0", "sglang-range/ratio1", "refused: .* random_range_ratio"},
		{"vllm-split/old", "vllm-split/new", "PASSED"},
		{"seconds-keys/old", "seconds-keys/new", slowerTTFT},
	} {
		side := func(name string) string { return importedText(t, corpus.Path(t, "cases/"+name+".jsonl")) }
		assert.Regexp(t, c.want, gateTexts(t, side(c.base), side(c.next)), c.base)
	}
}
