package wire

import (
	"math"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/slobench/slobench/harness/internal/result/record"
)

// standardRemaining finds what remains in the field RateLimit, as each draft of its standard spells that.
var standardRemaining = regexp.MustCompile(`(?:^|[;,])\s*(?:r|remaining)=(\d+)`)

// allowanceIn returns what a reply's head says remains under any rate limit, or nil. Gateways agree on little
// but the word "remaining" in the header's name, and a number as its value. Azure sends -1 for no limit.
func allowanceIn(header http.Header) *record.Allowance {
	const most, longestName = 16, 100
	var found record.Allowance
	for name, values := range header {
		text := values[0]
		if name == "Ratelimit" {
			match := standardRemaining.FindStringSubmatch(text)
			if match == nil {
				continue
			}
			text = match[1]
		} else if !strings.Contains(name, "Remaining") || len(name) > longestName {
			continue
		}
		if left, err := strconv.ParseFloat(text, 64); err == nil && left >= 0 && !math.IsInf(left, 0) && len(found) < most {
			if found == nil {
				found = record.Allowance{}
			}
			found[strings.ToLower(name)] = left
		}
	}
	if found == nil {
		return nil
	}
	return new(found)
}
