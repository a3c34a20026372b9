package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/verdict"
)

const passRateFlag = "pass-rate"

func limitFlag(m slo.Metric) string { return slo.Metrics[m].Key + "-slo" }

func addSLOFlags(cmd *cobra.Command) {
	for m, metric := range slo.Metrics {
		cmd.Flags().String(limitFlag(slo.Metric(m)), "", fmt.Sprintf("%s `limit`, such as %s, or none", metric.Name, metric.Example))
	}
	cmd.Flags().String(passRateFlag, "", "`share` of requests that must pass, such as 0.95 or 95%")
}

// sloChange returns what the flags change in an SLO, or every fault in them. Its Apply is nil if none was given.
func sloChange(cmd *cobra.Command) (change verdict.Change, err error) {
	var setters []func(*slo.SLO) error
	add := func(name string, set func(*slo.SLO, string) error) {
		flag := cmd.Flag(name)
		if !flag.Changed {
			return
		}
		if fault := set(new(slo.SLO), flag.Value.String()); fault != nil {
			err = errors.Join(err, fmt.Errorf("--%s is %q: %w", name, flag.Value, fault))
		}
		setters = append(setters, func(s *slo.SLO) error { return set(s, flag.Value.String()) })
	}
	for m := range slo.Count {
		add(limitFlag(m), func(s *slo.SLO, text string) error { return s.Set(m, text) })
	}
	add(passRateFlag, (*slo.SLO).SetPassRate)
	if setters != nil {
		change.NewTTFT = cmd.Flag(limitFlag(slo.TTFT)).Changed
		change.Apply = func(s slo.SLO) slo.SLO {
			for _, set := range setters {
				_ = set(&s) // its text was checked above
			}
			return s
		}
	}
	return change, err
}
