package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/internal/messagetest"
)

func execVLLMCSV(input, output string, more ...string) (stdout, stderr string, err error) {
	args := strings.Fields("--mode latency --model m --tp 8 --batch-size 16 --num-prompts na --input-len 128 --output-len 4 --dtype float16")
	return execConverter(vllmCSVCommand(), append(append(args, "--input-json", input, "--output-csv", output), more...)...)
}

func TestVLLMCSVAppends(t *testing.T) {
	input, output := converterInput(t, `{"avg_latency": 1.5}3}`), filepath.Join(t.TempDir(), "out.csv")
	stdout, stderr, err := execVLLMCSV(input, output)
	require.NoError(t, err)
	assert.Empty(t, stdout)
	messagetest.Assert(t, stderr, "(further results)")

	stdout, _, err = execVLLMCSV(input, output, "--json", "--model", `=SUM(1,"2")`, "--dtype", "@x\ny")
	require.NoError(t, err)
	assert.Contains(t, stdout, `"1500.0"`)

	text, err := os.ReadFile(output)
	require.NoError(t, err)
	assert.Equal(t, "model,latency (ms),latency_per_tkn (ms),tp,batch_size,input_len,output_len,dtype\r\n"+
		"m,1500.0,375.0,8,16,128,4,float16\r\n"+
		`"'=SUM(1,""2"")",1500.0,375.0,8,16,128,4,'@x y`+"\r\n", string(text))
}

func TestVLLMCSVBadInputMakesNoFile(t *testing.T) {
	input, output := converterInput(t, `{"avg_latency": 1.5}`), filepath.Join(t.TempDir(), "out.csv")
	for want, args := range map[string][]string{
		`--mode "serve"`:             {"--mode", "serve"},
		`--model … --output-len "0"`: {"--output-len", "0", "--model", ""},
		`--num-prompts "na"`:         {"--mode", "throughput"},
		"--mode … throughput":        {"--mode", "throughput", "--num-prompts", "2"},
		"input.missing":              {"--input-json", input + ".missing"},
	} {
		_, _, err := execVLLMCSV(input, output, args...)
		messagetest.Assert(t, err, want)
		assert.NoFileExists(t, output)
	}
}
