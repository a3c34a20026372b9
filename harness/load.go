package harness

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/traffic/schedule"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// Load is some traffic and what is asked of the server under it. Exactly one of
// Rate, Concurrency, Speed and Saturate is set. Every other field that is zero comes from the settings.
type Load struct {
	// Rate is an open loop, in requests a second: arrivals never wait for replies.
	Rate float64
	// Concurrency is a closed loop, in which a free slot refills at once.
	Concurrency int
	// Waves makes the slots of a closed loop refill together instead.
	Waves bool
	// Speed plays SLOBENCH_TRACE at this multiple of its own pace.
	Speed float64

	// Name is the subtest's name. Empty, it is like "rate=2.4" or "concurrency=4".
	Name string
	// Requests fixes the load's length, so that it is judged on exactly those. Where neither the load nor the settings fix it,
	// a Rate or a Speed runs until the long run is shown or SLOBENCH_SEARCH_BUDGET ends, and a closed loop until it has
	// tested each class of a mix. The trials of [Run.Bench] and [Run.Compare] always have a fixed length.
	Requests int
	Workload Workload
	SLO      SLO
	// Optional loads are reported by [Run.Table] and [Run.Each], but do not fail them.
	Optional bool

	// Duration is how long requests keep arriving, in place of a number of Requests.
	Duration time.Duration
	// Arrival is the gaps between the requests of a Rate: "poisson", which is the settings' default, "even" or "gamma:SHAPE".
	Arrival string
	// KeepReplies stores each reply's text with its record, for [Result.Records].
	KeepReplies bool
	// Saturate is for [Run.Compare]: a closed loop at a concurrency that saturates the baseline, of which only the throughput and the
	// failures are compared. It finds its own name and length. It is left out against a stored baseline that has no such load.
	Saturate bool
}

// Workload is what the requests ask for. What it sets replaces that in every class of the settings' workload.
type Workload struct {
	InputTokens  int // shared prefix included
	OutputTokens int
	// Each prompt opens with one of PrefixGroups (0 means 1) prefixes of PrefixTokens tokens.
	PrefixTokens int
	PrefixGroups int

	// Input and Output draw the lengths from a distribution instead, written as in
	// SLOBENCH_INPUT_TOKENS: "uniform:64:256", "normal:500:100" or "lognormal:1000:400".
	Input, Output string
	// Prompts are sent in turn in place of synthetic ones, so a record has the prompt at its Index modulo their number.
	// It is a pointer so that workloads can be compared: write &[]string{"…"}.
	Prompts *[]string
	// Dataset names a file of prompts, as SLOBENCH_DATASET does.
	Dataset string
	// Body is a JSON object whose fields are added to each request. If it decides how the reply
	// ends, as response_format does, the output length is only an upper limit.
	Body string

	// API is the route, as in SLOBENCH_API, and Model the model or the adapter to ask for.
	API, Model string
	// BatchSize is the number of inputs in each embeddings request, or of documents in each rerank request.
	BatchSize int
	// Images is the number of synthetic images in each request, and ImageSize their size, such as "1024x768".
	Images    int
	ImageSize string
}

// SLO is what a load must achieve. A zero field is the settings' own. A limit that
// is set holds for every class of requests, and [NoLimit] switches one off.
type SLO struct {
	TTFT     time.Duration // the wait before sending included
	TPOT     time.Duration
	E2E      time.Duration // likewise
	PassRate float64       // the share of requests that must meet every limit, up to 1; a class that has its own keeps that
	Stall    time.Duration // the longest gap between two output events of a reply
}

// NoLimit switches off a limit of an [SLO].
const NoLimit time.Duration = math.MaxInt64

// over returns base with the fields that s sets.
func (s SLO) over(base slo.SLO) (slo.SLO, error) {
	for m, limit := range [slo.Count]time.Duration{slo.TTFT: s.TTFT, slo.TPOT: s.TPOT, slo.E2E: s.E2E, slo.Stall: s.Stall} {
		switch m := slo.Metric(m); {
		case limit == NoLimit:
			base = base.Impose(m, slo.Limit{})
		case limit < 0:
			return base, fmt.Errorf("the %v limit is negative; harness.NoLimit switches it off", m)
		case limit >= Unmeasured:
			return base, fmt.Errorf("the %v limit comes from a figure that was not measured", m)
		case limit > 0:
			base = base.Impose(m, slo.Limit{Base: limit})
		}
	}
	if s.PassRate < 0 || s.PassRate > 1 || math.IsNaN(s.PassRate) {
		return base, fmt.Errorf("the PassRate %v is not a share from 0 to 1, such as 0.95", s.PassRate)
	}
	base.PassRate = cmp.Or(s.PassRate, base.PassRate)
	return base, nil
}

// spec fills in a load from the settings.
func (r *Run) spec(l Load, use result.Use) (spec result.Spec, err error) {
	set := r.session.Settings
	spec = result.Spec{Name: l.name(), Required: !l.Optional, Use: use, KeepReplies: l.KeepReplies, Shape: traffic.Shape{
		Rate: l.Rate, Concurrency: l.Concurrency, Waves: l.Waves, Speed: l.Speed, Requests: l.Requests, Duration: l.Duration, Seed: set.Seed,
	}}
	unset := l.Requests == 0 && l.Duration == 0
	if unset && l.Speed == 0 {
		spec.Duration = set.Duration
		if set.Duration == 0 {
			spec.Requests = set.Requests
		}
		unset = set.Duration == 0 && !set.IsSet("REQUESTS")
	}
	var sloErr, classErr, arrivalErr error
	spec.SLO, sloErr = l.SLO.over(r.session.SLO(use))
	if l.Workload != (Workload{}) {
		spec.Class, classErr = l.Workload.class(set)
	}
	if l.Workload.Prompts != nil || l.Workload.Dataset != "" { // they replace a mix, and with it the limits of its classes
		spec.SLO.Classes = nil
	}
	if l.Arrival != "" {
		spec.Arrival = new(schedule.Arrival)
		arrivalErr = spec.Arrival.UnmarshalText([]byte(l.Arrival))
	}
	if err := cmp.Or(l.check(), sloErr, classErr, arrivalErr); err != nil {
		return spec, fmt.Errorf("load %s: %w", spec.Name, err)
	}
	switch {
	case l.Saturate && use != result.Compared:
		return spec, errors.New("only a comparison has a baseline to Saturate")
	case l.Saturate:
		spec = r.session.Saturating(spec, 0)
	case unset:
		spec = r.session.Unbounded(spec)
	}
	return r.session.Resolve(spec)
}

func (l Load) name() string {
	switch {
	case l.Name != "":
		return l.Name
	case l.Saturate:
		return "saturation"
	case l.Concurrency != 0:
		return "concurrency=" + strconv.Itoa(l.Concurrency)
	case l.Speed != 0:
		return "speed=" + plain.Number(l.Speed)
	}
	return "rate=" + plain.Number(l.Rate)
}

func (l Load) check() error {
	shapes := 0
	for _, v := range []float64{l.Rate, float64(l.Concurrency), l.Speed} {
		if v < 0 || math.IsNaN(v) || math.IsInf(v, 0) {
			return fmt.Errorf("%v is not a valid rate, concurrency or speed", v)
		}
		if v > 0 {
			shapes++
		}
	}
	switch {
	case l.Saturate && (shapes > 0 || l.Name != "" || l.Requests != 0 || l.Duration != 0):
		return errors.New("a load that is to Saturate finds its own shape, name and length")
	case shapes != 1 && !l.Saturate:
		return errors.New("set exactly one of Rate, Concurrency and Speed")
	case l.Waves && l.Concurrency == 0:
		return errors.New("waves need a Concurrency")
	case l.Arrival != "" && l.Rate == 0:
		return errors.New("an Arrival needs a Rate")
	case l.Speed > 0 && (l.Requests != 0 || l.Duration != 0 || l.Workload != Workload{}):
		return errors.New("a trace brings its own Requests, Duration and Workload")
	case l.Requests < 0 || l.Duration < 0:
		return errors.New("the number of Requests or the Duration is negative")
	case l.Requests > 0 && l.Duration > 0:
		return errors.New("set Requests or Duration, not both")
	}
	return nil
}

// class returns what w sets, as far as possible completed from the settings.
func (w Workload) class(set settings.Settings) (*workload.Class, error) {
	c := workload.Class{PrefixTokens: w.PrefixTokens, PrefixGroups: w.PrefixGroups, Dataset: w.Dataset}
	c.API, c.Model, c.Batch, c.Images = strings.ToLower(w.API), w.Model, w.BatchSize, w.Images
	if err := c.ImageSize.UnmarshalText([]byte(w.ImageSize)); err != nil {
		return nil, fmt.Errorf("ImageSize: %w", err)
	}
	if err := cmp.Or(length(&c.Input, "Input", w.InputTokens, w.Input), length(&c.Output, "Output", w.OutputTokens, w.Output)); err != nil {
		return nil, err
	}
	if w.Prompts != nil {
		c.Prompts = slices.Clone(*w.Prompts)
	}
	realText := w.Prompts != nil || w.Dataset != ""
	if realText && len(set.Workload) > 1 { // the class that replaces the mix takes the run's route
		c.API = cmp.Or(c.API, set.NonGenerativeAPI())
	}
	if c.API != "" && !realText && !set.IsSet("INPUT_TOKENS") && !set.IsSet("WORKLOAD") && !set.IsSet("DATASET") {
		c.Input = cmp.Or(c.Input, settings.DefaultInput(c.API))
	}
	switch {
	case min(w.PrefixTokens, w.PrefixGroups, w.BatchSize, w.Images) < 0:
		return nil, errors.New("a count is negative")
	case w.ImageSize != "" && w.Images == 0 && !slices.ContainsFunc(set.Workload, func(c workload.Class) bool { return c.Images > 0 }):
		return nil, errors.New("an ImageSize needs a number of Images")
	case w.Prompts != nil && w.Dataset != "", realText && (!c.Input.IsZero() || w.PrefixTokens > 0):
		return nil, errors.New("set only one of Prompts, Dataset and the lengths of a synthetic prompt")
	case w.Prompts != nil && (len(c.Prompts) == 0 || slices.ContainsFunc(c.Prompts, unusablePrompt)):
		return nil, errors.New("its Prompts must be one or more texts in UTF-8, none of them blank")
	case w.Body != "" && (json.Unmarshal([]byte(w.Body), &c.Body) != nil || c.Body == nil):
		return nil, errors.New("its Body is not a JSON object")
	case c.Body["max_tokens"] != nil || c.Body["max_completion_tokens"] != nil || c.Body["n_predict"] != nil:
		return nil, errors.New("its Body limits the reply's length: set OutputTokens instead, so that the results record the length")
	case realText && (set.IsSet("OUTPUT_TOKENS") || set.IsSet("WORKLOAD")): // otherwise a dataset has lengths of its own
		c.Output = cmp.Or(c.Output, set.Workload[0].Output)
	}
	if classes := c.Over(set.Workload); len(classes) == 1 {
		c = classes[0]
	}
	return &c, nil
}

func unusablePrompt(p string) bool { return strings.TrimSpace(p) == "" || !utf8.ValidString(p) }

// length reads a length that is given as a number or as a distribution.
func length(into *workload.Length, field string, tokens int, text string) error {
	switch {
	case tokens != 0 && text != "":
		return fmt.Errorf("set %s or %[1]sTokens, not both", field)
	case tokens < 0:
		return fmt.Errorf("%sTokens is negative", field)
	case tokens > 0:
		text = strconv.Itoa(tokens)
	}
	if err := into.UnmarshalText([]byte(text)); err != nil {
		return fmt.Errorf("%s: %w", field, err)
	}
	return nil
}
