package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/report/files"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/traffic/schedule"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
	"github.com/slobench/slobench/harness/internal/verdict"
	"github.com/slobench/slobench/harness/internal/verdict/predict"
)

func TestLengthsThatNoFlagReplacesStayAsTheyWereInTheRun(t *testing.T) {
	trace := converterInput(t, "arrived_at,num_prefill_tokens,num_decode_tokens\n0,150,24\n1,150,24\n")
	traced := record.Request{Status: record.OK, AskedInput: 150, InputTokens: 150, AskedOutput: 24, OutputTokens: 24}
	early := record.Request{Status: record.OK, AskedInput: 2048, InputTokens: 2048, AskedOutput: 128, OutputTokens: 16}
	in, out := workload.Class{Input: workload.Fixed(70)}, workload.Class{Output: workload.Fixed(40)}
	for name, tc := range map[string]struct {
		trace    string
		measured record.Request
		flags    trafficFlags
		want     [2]int
	}{
		"a trace":                      {trace, traced, trafficFlags{}, [2]int{150, 24}},
		"a trace at other times":       {trace, traced, trafficFlags{arrival: &schedule.Poisson}, [2]int{150, 24}},
		"a trace with other prompts":   {trace, traced, trafficFlags{lengths: in}, [2]int{70, 24}},
		"a trace with other replies":   {trace, traced, trafficFlags{lengths: out}, [2]int{150, 40}},
		"early ends":                   {"", early, trafficFlags{}, [2]int{2048, 16}},
		"early ends and other prompts": {"", early, trafficFlags{lengths: in}, [2]int{70, 16}},
		"early ends and other replies": {"", early, trafficFlags{lengths: out}, [2]int{2048, 40}},
	} {
		t.Run(name, func(t *testing.T) {
			run := &result.Run{Loads: []*result.Load{{}}, Settings: settings.Settings{
				Rates: []float64{1}, Workload: []workload.Class{{Input: workload.Fixed(2048), Output: workload.Fixed(128)}},
			}}
			run.Settings.Trace = tc.trace
			if tc.trace != "" {
				run.Loads[0].Speed = 1
			}
			loads := []predict.Load{{Records: []record.Request{tc.measured}}}
			s, err := tc.flags.resolve(t.Context(), files.Source{Source: result.Source{Run: run}}, loads, verdict.Change{})
			require.NoError(t, err)
			r := s.job.Source.Script(0, 0).Turns[0]
			assert.Equal(t, tc.want, [2]int{r.Tokens() - r.OutputTokens, r.OutputTokens})
		})
	}
}

func TestPredictReadsALogAsTheEnvironmentSays(t *testing.T) {
	flags := trafficFlags{trace: converterInput(t, "at,in,out\n0,150,24\n500,150,24\n")}
	resolve := func() (sweep, error) {
		return flags.resolve(t.Context(), files.Source{Source: result.Source{Run: new(result.Run)}}, []predict.Load{{}}, verdict.Change{})
	}
	t.Setenv("SLOBENCH_TRACE_COLUMNS", "time=at,input=in,output=out")
	_, err := resolve()
	require.ErrorContains(t, err, "SLOBENCH_TRACE_UNIT")
	t.Setenv("SLOBENCH_TRACE_UNIT", "ms")
	s, err := resolve()
	require.NoError(t, err)
	assert.Equal(t, []float64{2}, s.rates)
}
