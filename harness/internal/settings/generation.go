package settings

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// legacyVariables are the names that users of the generation benchmark already
// have in their scripts. They carry no prefix.
type legacyVariables struct {
	URL     string  `env:"OPENAI_BASE_URL" for:"URL" is:"url" example:"http://localhost:8000/v1"`
	APIKey  string  `env:"OPENAI_API_KEY" for:"API_KEY" is:"secret" example:"sk-123"`
	Model   string  `env:"SMOKE_MODEL" for:"MODEL" example:"Qwen/Qwen3-8B"`
	Timeout float64 `env:"REQUEST_TIMEOUT" for:"TIMEOUT" default:"300" min:"0.001" max:"1000000" example:"120"`
	Warmup  int     `env:"WARMUP_RUNS" for:"WARMUP" default:"1" max:"10000000" example:"2"`
	Runs    int     `env:"MEASURED_RUNS" for:"RUNS" default:"5" min:"1" max:"10000000" example:"10"`
	Output  int     `env:"MAX_TOKENS" for:"OUTPUT_TOKENS" default:"256" min:"1" max:"16777216" example:"512"`
}

// ForGeneration returns the settings of the generation benchmark, where
// OPENAI_BASE_URL and the other unprefixed variables stand in for settings that
// were not given. No other suite may call it: many shells have that URL set for
// other reasons, and a sweep would run up a bill.
//
// The reply's length is the Output of the first class of the workload.
func (s Settings) ForGeneration() (Settings, error) {
	used := maps.Clone(s.legacy)
	if address := used["OPENAI_BASE_URL"].text; s.Named() || s.Given.Servers || address == "" || s.URL != "" && s.URL != address {
		delete(used, "OPENAI_BASE_URL")
		delete(used, "OPENAI_API_KEY")
	}
	asked := s
	s.Given.Names, s.Given.Variables = slices.Clone(s.Given.Names), map[string]string{}
	maps.Copy(s.Given.Variables, asked.Given.Variables)
	for _, v := range variablesOf[legacyVariables]() {
		name := v.Tag.Get("for")
		if asked.IsSet(name) {
			delete(used, v.name())
		}
		if a, ok := used[v.name()]; ok {
			s.Given.Names, s.Given.Variables[a.key] = append(s.Given.Names, name), v.public(a.text)
		}
	}

	f := &faults{}
	old := parse[legacyVariables](f, used)
	s.URL, s.APIKey, s.Model = cmp.Or(s.URL, old.URL), cmp.Or(s.APIKey, old.APIKey), cmp.Or(s.Model, old.Model)
	if !asked.IsSet("TIMEOUT") {
		s.Timeout = time.Duration(old.Timeout * float64(time.Second))
	}
	if !asked.IsSet("WARMUP") {
		s.Warmup = old.Warmup
	}
	if !asked.IsSet("RUNS") {
		s.Runs = old.Runs
	}
	if !asked.IsSet("OUTPUT_TOKENS") {
		s.Workload = []workload.Class{{Input: s.Workload[0].Input, Output: workload.Fixed(old.Output)}}
	}
	if !s.Named() && !s.Given.Servers {
		s.Configs = []Config{s.defaultConfig()}
	}
	if err := f.err(s.Secrets()); err != nil {
		return Settings{}, err
	}
	return s, nil
}
