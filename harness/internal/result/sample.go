package result

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/text/textfile"
	"github.com/slobench/slobench/harness/internal/traffic/apis"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

const (
	// OutputsFile holds a run's samples.
	OutputsFile = "outputs.json"
	// BaselineFile is the other side's benchmark file, in the run directory of a comparison between two live servers.
	BaselineFile = "baseline.txt"

	outputsSchema = "slobench-outputs-v2"
	joinedSchema  = "slobench-outputs-v1" // see [Sample.Joined]
)

// A Sample is what one server answered to the prompts of the output check. It holds no secret.
type Sample struct {
	Config   string `json:"config"`
	Baseline bool   `json:"baseline,omitempty"` // the other side of a comparison
	Model    string `json:"model"`
	// Time is when the first prompt was asked. Some chat templates hold the date.
	Time time.Time `json:"time,omitzero"`
	// Start counts the starts of a launched server, from 1. It is 0 for one that was running.
	Start int `json:"start,omitempty"`
	// Joined marks a sample of the first format. Its texts open with their reasoning, and it has no calls, endings or prompt
	// lengths. Its requests had short replies, batches of at most four, and no fields but those of a batch.
	Joined bool `json:"joined,omitempty"`
	// To is set where a class or a dataset's entries name a route or a model. A start has one sample for each.
	To workload.Destination `json:"to,omitzero"`
	// Route is "embeddings" or "rerank" if the answers are vectors or scores.
	Route string `json:"pooled,omitempty"`
	Chat  bool   `json:"chat"` // the route applies a chat template
	// The sizes of the long prompts and of the cached opening. The other side takes them over, so as to be asked the same.
	LongBytes   int      `json:"long_bytes"`
	CachedBytes int      `json:"cached_bytes"`
	Cases       []Case   `json:"cases"`
	Notes       []string `json:"notes,omitempty"`
}

// The values of [Sample.Route].
const (
	Embeddings = apis.Embeddings
	Rerank     = apis.Rerank
)

// Subject names the route and the model that s was asked of, among several.
func (s Sample) Subject() string {
	return cmp.Or(strings.TrimSpace(s.To.Model+" "+s.To.API), "the run's own model")
}

// A Case is one prompt under one condition.
type Case struct {
	Condition Condition      `json:"condition"`
	ID        string         `json:"id"`             // the hash of the prompt
	Prompt    string         `json:"prompt"`         // its end, if it is long
	Kind      int            `json:"kind,omitempty"` // is shared by the workload's requests of one class and with the same fields
	Answer    record.Answer  `json:"answer"`
	Again     *record.Answer `json:"again,omitempty"` // some prompts are asked twice, for the noise floor
}

type outputsFile struct {
	Schema  string   `json:"schema"`
	Samples []Sample `json:"samples"`
}

// SaveSamples replaces outputs.json.
func (d *Dir) SaveSamples(samples []Sample) error {
	return WriteFile(filepath.Join(d.Path, OutputsFile), func(w io.Writer) error {
		return json.NewEncoder(w).Encode(outputsFile{outputsSchema, samples})
	})
}

// Samples returns what outputs.json holds, if there is one.
func (d *Dir) Samples() ([]Sample, error) { return readSamples(d.Path) }

// ReadSamples returns the samples that belong to the trials which [benchfile.Read] finds
// at the paths. Older runs have none, nor has a benchmark file outside its run directory.
func ReadSamples(paths ...string) (samples []Sample, err error) {
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		dirs, name := []string{filepath.Dir(path)}, filepath.Base(path)
		if info.IsDir() {
			dirs, name = []string{path}, benchfile.FileName
			if runs, err := Find(path); err == nil {
				dirs = runs
			}
		}
		if name != benchfile.FileName && name != BaselineFile {
			continue
		}
		for _, dir := range dirs {
			found, err := readSamples(dir)
			if err != nil {
				return nil, err
			}
			samples = append(samples, slices.DeleteFunc(found, func(s Sample) bool { return s.Baseline != (name == BaselineFile) })...)
		}
	}
	return samples, nil
}

func readSamples(dir string) ([]Sample, error) {
	path := filepath.Join(dir, OutputsFile)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	data, err := textfile.ReadAll(path, textfile.Run)
	if err != nil {
		return nil, err
	}
	var file outputsFile
	err = json.Unmarshal(data, &file)
	if file.Schema != outputsSchema && file.Schema != joinedSchema && (err == nil || file.Schema != "") {
		return nil, fmt.Errorf("%s has schema %q, not %q: upgrade slobench, or set SLOBENCH_OUTPUT_CHECK=0", path, file.Schema, outputsSchema)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	for i := range file.Samples {
		file.Samples[i].Joined = file.Samples[i].Joined || file.Schema == joinedSchema
	}
	return file.Samples, nil
}
