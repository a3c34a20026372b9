package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/slobench/slobench/harness/internal/batch"
	"github.com/slobench/slobench/harness/internal/importer"
	"github.com/slobench/slobench/harness/internal/report/files"
	"github.com/slobench/slobench/harness/internal/report/surface"
	"github.com/slobench/slobench/harness/internal/report/text"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/verdict/predict"
)

type predictOptions struct {
	traffic          trafficFlags
	limits, measured batch.Limits
	config, name     string
	save             string
	capacity, json   bool
}

func predictCommand() *cobra.Command {
	var o predictOptions
	cmd := &cobra.Command{
		Use:   "predict RUN",
		Short: "Predict other loads from a stored run, with no server",
		Long: `Predict fits a model of a batching server to each config of a stored run, and simulates
other rates, concurrencies, lengths or batch limits on it. It estimates its own error
by predicting measured loads that it left out of the fit, and a load is unsure if its
verdict changes within that error. It marks any prediction that lies outside the
measured range. RUN is a surface.json or a run directory, which "slobench import --out"
can make. Whatever you do not change with a flag stays as it was in the run.

The exit status is 0 for a prediction, whatever its verdicts. It is 2 for bad input,
which includes a run to which no model can be fitted.`,
		Example: `  slobench predict results/my-run/sweep --rates 2,4,6,8
  slobench predict results/my-run/concurrency --rates 2,4 --input-tokens 4096 --max-seqs 32
  slobench predict results/imported --concurrency 16,64 --ttft-slo 1s
  slobench predict surface.json --trace day.jsonl --json > predicted.json
  slobench predict surface.json --config tp4 --save tp4.json`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 {
				return cmp.Or(refuseOtherTools(args), cobra.ExactArgs(1)(cmd, args))
			}
			return cobra.ExactArgs(1)(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd, args[0]) },
	}
	f := cmd.Flags()
	f.SortFlags = false
	o.traffic.add(cmd)
	for _, l := range o.limitFlags() {
		f.IntVar(l.value, l.name, 0, l.usage)
	}
	addSLOFlags(cmd)
	f.BoolVar(&o.capacity, "capacity", false, "also predict the highest rate that holds in the long run")
	f.StringVar(&o.config, "config", "", "predict only the config of this `name`")
	f.StringVar(&o.name, "name", "", "the name of that config in the prediction; slobench fidelity matches configs by name")
	f.StringVar(&o.save, "save", "", "write that config's model to `FILE`, for slobench sim --fitted")
	f.BoolVar(&o.json, "json", false, "print the predicted surface, or the predicted closed loops")
	return cmd
}

type limitOption struct {
	value       *int
	name, usage string
}

func (o *predictOptions) limitFlags() []limitOption {
	return []limitOption{
		{&o.limits.MaxSeqs, "max-seqs", "the most sequences that run at once"},
		{&o.limits.MaxBatchedTokens, "max-batched-tokens", "the most tokens in one step"},
		{&o.limits.KVTokens, "kv-tokens", "the size of the KV cache, in tokens"},
		{&o.measured.MaxSeqs, "measured-max-seqs", "the measured server's --max-seqs, if the run does not record it"},
		{&o.measured.MaxBatchedTokens, "measured-max-batched-tokens",
			"the measured server's --max-batched-tokens, if the run does not record it"},
		{&o.measured.KVTokens, "measured-kv-tokens", "the measured server's --kv-tokens, if the run does not record it"},
	}
}

// A fitted is a config of the prediction, and its model.
type fitted struct {
	config   *result.Config
	Model    predict.Model     `json:"model"`
	Capacity *predict.Capacity `json:"capacity,omitempty"`
}

func (o *predictOptions) run(cmd *cobra.Command, path string) error {
	change, err := sloChange(cmd)
	for _, l := range o.limitFlags() {
		if most := 1 << 24; cmd.Flags().Changed(l.name) && (*l.value < 1 || *l.value > most) {
			err = errors.Join(err, fmt.Errorf("--%s is %d; want 1 to %d", l.name, *l.value, most))
		}
	}
	if err := errors.Join(err, o.traffic.check(cmd)); err != nil {
		return err
	}
	source, err := measuredRun(path)
	if err != nil {
		return err
	}
	configs, err := o.choose(source)
	if err != nil {
		return err
	}
	loads, err := predict.LoadsOf(source.Source)
	if err != nil {
		return err
	}
	asked, err := o.traffic.resolve(cmd.Context(), source, loads[configs[0].Name], change)
	if err != nil {
		return err
	}
	all, notes, err := o.fit(source.Run, configs, loads)
	if err != nil {
		return err
	}
	for i := 0; o.capacity && i < len(all); i++ {
		c, err := all[i].Model.CapacityRange(asked.job, asked.slo)
		c.Extrapolated, all[i].Capacity = wording.Clauses(c.Findings), &c
		if err != nil {
			return fmt.Errorf("--capacity: %w", err)
		}
	}
	if o.save != "" {
		if err := result.WriteFile(o.save, all[0].Model.Write); err != nil {
			return fmt.Errorf("--save: %w", err)
		}
	}
	return o.print(cmd, all, asked, notes)
}

func (o *predictOptions) print(cmd *cobra.Command, all []fitted, asked sweep, notes []string) (err error) {
	aside := cmd.ErrOrStderr()
	if !o.json {
		aside = cmd.OutOrStdout()
	}
	fmt.Fprint(aside, capacityLines(all))
	var s *surface.Surface
	if asked.clients != nil {
		err = printClosedLoops(cmd, all, asked, notes, o.json)
	} else if s, err = predictSurface(all, asked, notes); err == nil {
		err = printJudged(cmd, s.Run, s, o.json)
	}
	if err == nil {
		_, err = fmt.Fprint(aside, "\n"+errorTable(all))
	}
	return err
}

// refuseOtherTools names the way to predict from files, or a folder of them, that hold another tool's results.
func refuseOtherTools(paths []string) error {
	first, shown := paths[0], plain.Line(paths[0])+lo.Ternary(len(paths) > 1, " ...", "")
	if inside, _ := filepath.Glob(filepath.Join(first, "*.json*")); inside != nil {
		first, shown = inside[0], plain.Line(filepath.Join(paths[0], "*"+filepath.Ext(inside[0])))
	}
	if _, err := importer.Import([]string{first}, importer.Options{}); err != nil {
		return nil //nolint:nilerr // the caller has a cause of its own
	}
	return fmt.Errorf("these are another tool's results: run \"slobench import --out DIR %s\", and then \"slobench predict DIR\"", shown)
}

// measuredRun reads the one run at path, from its records where it has them.
func measuredRun(path string) (files.Source, error) {
	if dir := filepath.Dir(path); filepath.Base(path) == surface.FileName {
		if result.HasRecords(dir) {
			path = dir
		}
	}
	sources, err := files.Read(path)
	switch {
	case err != nil:
		return files.Source{}, cmp.Or(refuseOtherTools([]string{path}), err)
	case len(sources) > 1:
		return files.Source{}, fmt.Errorf("%s holds several runs: name one, such as %s", path, sources[0].Path)
	case sources[0].Surface != nil && sources[0].Surface.Contract.Predicted:
		return files.Source{}, fmt.Errorf("%s is itself a prediction: name the run that it was made from", path)
	case slices.ContainsFunc(sources[0].Run.Loads, func(l *result.Load) bool { return l.Summary != nil && l.Summary.NonGenerative != nil }):
		return files.Source{}, fmt.Errorf("cannot predict from %s: %w", path, predict.ErrNonGenerative)
	case len(sources[0].Run.Loads) > 0 && !slices.ContainsFunc(sources[0].Run.Loads, func(l *result.Load) bool { return l.Phase == nil }):
		return files.Source{}, fmt.Errorf("cannot predict from %s: %w", path, predict.ErrPhase)
	}
	return sources[0], nil
}

// choose returns the configs to fit, of which there is at least one.
func (o *predictOptions) choose(source files.Source) ([]*result.Config, error) {
	names := plain.Each(source.Run.Configs, func(c *result.Config) string { return c.Name })
	configs := slices.DeleteFunc(slices.Clone(source.Run.Configs), func(c *result.Config) bool { return c.Name != cmp.Or(o.config, c.Name) })
	switch {
	case names == nil:
		return nil, fmt.Errorf("%s has no config", source.Path)
	case len(configs) == 0:
		return nil, fmt.Errorf("--config is %q, and the run has %s", o.config, plain.List(names))
	case len(configs) > 1 && o.save+o.name != "":
		return nil, fmt.Errorf("--save and --name are for one config: choose it with --config, from %s", plain.List(names))
	}
	// An earlier model may be replaced, but no other file: it could hold the measurements.
	if info, err := os.Lstat(o.save); err == nil {
		if !info.Mode().IsRegular() {
			return nil, fmt.Errorf("--save: %s is not a regular file", o.save)
		}
		if _, err := predict.Read(o.save); err != nil {
			return nil, fmt.Errorf("--save: %s exists and is not a model; name another file", o.save)
		}
	}
	return configs, nil
}

// fit returns the configs that can be fitted, and notes that name those that cannot. It fails if that is all of them.
func (o *predictOptions) fit(
	run *result.Run, configs []*result.Config, loads map[string][]predict.Load,
) (all []fitted, notes []string, err error) {
	var refusals []error
	for _, c := range configs {
		m, findings, err := predict.Fit(loads[c.Name], predict.Over(o.measured, predict.LimitsOf(run, c)))
		own := wording.Clauses(findings)
		if err != nil {
			refusals = append(refusals, errors.New(run.Qualify(c.Name, err.Error())))
			own = []string{"No prediction, because " + strings.ReplaceAll(err.Error(), "\n", "; ") + "."}
		} else {
			all = append(all, fitted{config: o.changed(c), Model: m.With(o.limits)})
		}
		if m.HeldOut.Poor() {
			own = append(own, "The error on loads left out of the fit is large: measure more loads, or do not rely on this prediction.")
		}
		for _, note := range own {
			notes = append(notes, run.Qualify(c.Name, note))
		}
	}
	if all == nil {
		return nil, nil, fmt.Errorf("cannot fit a model: %w", errors.Join(refusals...))
	}
	if run.Simulated {
		notes = append(notes, "The model was fitted to a run on the simulator, not on a real server.")
	}
	return all, notes, nil
}

// changed returns c with a name and parameters that show the limits to predict.
func (o *predictOptions) changed(c *result.Config) *result.Config {
	var params map[string]json.RawMessage
	if json.Unmarshal(c.Params, &params) != nil || params == nil {
		params = map[string]json.RawMessage{}
	}
	name := c.Name
	for _, key := range []string{"max_seqs", "max_batched_tokens", "kv_tokens"} {
		limit, _ := predict.Limit(&o.limits, key)
		if *limit == 0 {
			continue
		}
		name += fmt.Sprintf("+%s=%d", key, *limit)
		stated := false
		for param := range params {
			if same, unit := predict.Limit(&o.limits, param); same == limit {
				params[param], stated = fmt.Append(nil, *limit/unit), true
			}
		}
		if !stated {
			params[key] = fmt.Append(nil, *limit)
		}
	}
	delete(params, "name") // a surface keeps it among the parameters
	changed := &result.Config{Name: cmp.Or(o.name, name), GPUs: c.GPUs}
	changed.Params, _ = json.Marshal(params) // they were read from JSON
	return changed
}

func capacityLines(all []fitted) (lines string) {
	for _, f := range all {
		if c := f.Capacity; c != nil {
			line := fmt.Sprintf("Predicted capacity of %s: %s/s", f.config.Name, plain.Figure(c.Rate))
			span := fmt.Sprintf(" (%s to %s within the model's error)", plain.Figure(c.Low), plain.Figure(c.High))
			if c.AtLeast {
				span = fmt.Sprintf(" (%s within the model's error) or more, since the trace is too short to judge a higher rate", plain.Figure(c.Low))
			}
			line += span
			if c.Extrapolated != nil {
				line += ", extrapolated: " + strings.Join(c.Extrapolated, "; ")
			}
			lines += text.Prose(line + ".")
		}
	}
	if lines != "" {
		lines += "\n"
	}
	return lines
}

// errorTable states how well each model predicted the loads that were left out of its fit.
func errorTable(all []fitted) string {
	t := plain.Table{Header: []string{"config", "loads", "TPOT", "worst", "bound", "TTFT", "worst", "bound"}}
	percent := func(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }
	for _, f := range all {
		e := f.Model.HeldOut
		t.Add(f.config.Name, fmt.Sprint(f.Model.Loads), percent(e.TPOT), percent(e.WorstTPOT), percent(e.BoundTPOT),
			percent(e.TTFT), percent(e.WorstTTFT), percent(e.BoundTTFT))
	}
	return "How far the model missed the medians of loads that were left out of its fit, typically and at worst.\n" +
		"The bound also covers the 95th percentile, and a load is unsure if an error within it would change its verdict.\n" +
		"A load unlike the measured ones is allowed a larger error.\n" + t.String()
}
