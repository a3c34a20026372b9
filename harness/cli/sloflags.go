package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/slobench/slobench/harness/internal/judge"
)

func addSLOFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.String("ttft-slo", "", "TTFT `limit`, such as 500ms or 1s+125us/token, or none")
	flags.String("tpot-slo", "", "TPOT `tiers`, such as 40ms,120ms, or none")
	flags.String("e2e-slo", "", "end-to-end `limit`, such as 20s, or none")
	flags.String("pass-rate", "", "`share` of requests that must pass, such as 0.95 or 95%")
}

func sloFlagsGiven(cmd *cobra.Command) bool {
	return slices.ContainsFunc([]string{"ttft-slo", "tpot-slo", "e2e-slo", "pass-rate"}, cmd.Flags().Changed)
}

// sloFromFlags returns slo with the limits that the flags replace, or every fault in the flags.
func sloFromFlags(cmd *cobra.Command, slo judge.SLO) (judge.SLO, error) {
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
