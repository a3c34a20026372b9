package importer

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slobench/slobench/internal/messagetest"
)

const llamaTable = `| model         |     size | backend | ngl |  test |           t/s |
| ------------- | -------: | ------- | --: | ----: | ------------: |
| llama 1B Q4_0 | 0.70 GiB | CUDA    |  99 | pp512 | 900.00 ± 4.00 |
`

func TestLlamaMarkdown(t *testing.T) {
	all := imported(t, Options{},
		"ggml_cuda_init: found 1 device\n"+llamaTable+`| llama 1B Q4_0 | 0.70 GiB | CUDA | 99 | tg 128 | 60.25 Â± 0.20 |
|llama 1B Q4_0|0.70 GiB|CUDA|99|pp8+tg4 @ d16|70,50±1,00|

build: abc1234 (5000)

| GPU | price |
| --- | --- |
| one | high |
`)
	assert.Equal(t, []string{
		"model: llama 1B Q4_0",
		"BenchmarkLlamaBench/pp=512 1 900 server-prefill-tok/s",
		"BenchmarkLlamaBench/tg=128 1 60.25 server-decode-tok/s",
		"BenchmarkLlamaBench/pp=8/tg=4/depth=16 1 70.5 total-tok/s",
	}, resultLines(t, all))
	assert.Equal(t, "llama.cpp b5000 abc1234", all.Runs[0].runtime)
	messagetest.Assert(t, warningsOf(all), "f:1 … 3")
}

func TestLlamaMarkdownShowsOnlyChangedSettings(t *testing.T) {
	all := imported(t, Options{}, llamaTable, `| model | size | backend | ngl | ot | test | t/s |
| --- | --- | --- | --- | --- | --- | --- |
| llama 1B Q4_0 | 0.70 GiB | CUDA | 99 | (up|down)=CPU | pp512 | 400.00 ± 4.00 |`)
	assert.Equal(t, "LlamaBench/pp=512/tensor_buft_overrides=default", all.Runs[0].Name)
	assert.Contains(t, all.Runs[1].Name, "tensor_buft_overrides=(up|down)")
}

func TestBadLlamaText(t *testing.T) {
	for want, text := range map[string]string{
		"f:4 … 3 … 6":            llamaTable + "| llama 1B Q4_0 | 0.70 GiB | CU",
		`f:3: "warm"`:            edited(t, llamaTable, "pp512", "warm"),
		`f:3: "1,900.00 ± 4.00"`: edited(t, llamaTable, "900.00", "1,900.00"),
		`f:3: "0.00 ± 4.00"`:     edited(t, llamaTable, "900.00", "0.00"),
		"(only a header)":        "| model | test | t/s |\n| - | - | - |\n",
		"SQL … -o": "CREATE TABLE IF NOT EXISTS llama_bench (\n" +
			"  build_commit TEXT,\n  n_prompt INTEGER,\n  n_gen INTEGER\n);",
		"f: … SQL": "INSERT INTO test (build_commit, " +
			"n_prompt, n_gen, avg_ns, avg_ts) VALUES ('abc', '512', '0', '2', '3');",
	} {
		messagetest.Assert(t, refusal(t, Options{}, text), want)
	}
}
