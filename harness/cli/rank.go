package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/slobench/slobench/harness/internal/judge"
	"github.com/slobench/slobench/harness/internal/surface"
)

func rankCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "rank FILE",
		Short: "Rank a sweep's configs by the request rate that each holds per GPU",
		Long: `Rank judges the requests of a stored sweep again, with no server, and ranks its
configs in each TPOT tier by their highest feasible request rate per GPU.

FILE is a surface.json or a run directory. A limit that no flag replaces stays
as it was, and so do the limits that a class of requests has of its own.

The exit status is 0 for a ranking, 2 for bad input, and 3 if no load has a verdict.`,
		Example: `  slobench rank results/my-run
  slobench rank surface.json --ttft-slo 500ms+100us/token --tpot-slo 30ms,60ms --pass-rate 99%
  slobench rank surface.json --e2e-slo 20s --json > stricter.json`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if _, err := rankSLO(cmd, judge.SLO{}); err != nil { // before reading what may be a large file
				return err
			}
			s, err := surface.Read(args[0])
			if err != nil {
				return err
			}
			slo, err := rankSLO(cmd, s.Contract.SLO)
			if err != nil {
				return err
			}
			if err := s.Rejudge(slo, cmd.Flags().Changed("ttft-slo")); err != nil {
				return err
			}
			if err := printRanking(cmd, s, asJSON); err != nil {
				return err
			}
			if !s.Decided() {
				return exitUndecided
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.String("ttft-slo", "", "TTFT `limit`, such as 500ms or 1s+125us/token, or none; replaces each request's own")
	flags.String("tpot-slo", "", "TPOT `tiers`, such as 40ms,120ms, or none")
	flags.String("e2e-slo", "", "end-to-end `limit`, such as 20s, or none")
	flags.String("pass-rate", "", "`share` of requests that must pass, such as 0.95 or 95%")
	flags.BoolVar(&asJSON, "json", false, "print the whole surface, judged again, as JSON")
	return cmd
}

func printRanking(cmd *cobra.Command, s *surface.Surface, asJSON bool) error {
	if !asJSON {
		_, err := fmt.Fprint(cmd.OutOrStdout(), s)
		return err
	}
	for _, warning := range s.Warnings() {
		fmt.Fprintln(cmd.ErrOrStderr(), "Warning:", warning)
	}
	return s.Write(cmd.OutOrStdout())
}

// rankSLO returns slo with the limits that the flags replace, or every fault in the flags.
func rankSLO(cmd *cobra.Command, slo judge.SLO) (judge.SLO, error) {
	var faults []error
	replace := func(name, want string, parse func(text string) bool) {
		if flag := cmd.Flags().Lookup(name); flag.Changed && !parse(strings.TrimSpace(flag.Value.String())) {
			faults = append(faults, fmt.Errorf("--%s is %q; want %s", name, flag.Value, want))
		}
	}
	replace("ttft-slo", "a duration above 0 such as 500ms or 1s+125us/token, or none", func(text string) bool {
		slo.TTFT = judge.TTFTLimit{}
		return text == "none" || (slo.TTFT.UnmarshalText([]byte(text)) == nil && slo.TTFT != judge.TTFTLimit{})
	})
	replace("tpot-slo", "durations above 0 such as 40ms,120ms, or none", func(text string) bool {
		slo.TPOT = nil
		for field := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
			limit, err := time.ParseDuration(field)
			if err != nil || limit <= 0 {
				return text == "none"
			}
			slo.TPOT = append(slo.TPOT, limit)
		}
		return slo.TPOT != nil
	})
	replace("e2e-slo", "a duration above 0 such as 20s, or none", func(text string) bool {
		slo.E2E, _ = time.ParseDuration(text) // 0 on an error
		return text == "none" || slo.E2E > 0
	})
	replace("pass-rate", "a share above 0 and up to 1, such as 0.95 or 95%", func(text string) bool {
		if digits, ok := strings.CutSuffix(text, "%"); ok {
			text = strings.TrimSpace(digits) + "e-2" // dividing would make 99.9% differ from 0.999
		}
		slo.PassRate, _ = strconv.ParseFloat(text, 64) // out of range on an error
		return slo.PassRate > 0 && slo.PassRate <= 1
	})
	return slo, errors.Join(faults...)
}
