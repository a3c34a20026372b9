package session

import (
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// tenantsOf returns the credentials of the classes that have any, by [workload.Destination.Tenant].
func tenantsOf(classes []workload.Class) map[string]workload.Credentials {
	return lo.FilterSliceToMap(classes, func(c workload.Class) (string, workload.Credentials, bool) {
		tenant := c.Destination().Tenant
		return tenant, c.Credentials, tenant != ""
	})
}

// checkTenants refuses a load that cannot honour the rate or the credentials of a class.
// The closed loops that a search, a gate or a benchmark chooses for itself give such a class the default weight.
func (in *inputs) checkTenants(spec result.Spec, j traffic.Job) error {
	classes := in.sources.Classes
	own := slices.IndexFunc(classes, func(c workload.Class) bool { return c.Rate > 0 || c.Destination().Tenant != "" })
	chosen := !spec.OpenLoop() && !spec.Probe && !spec.Saturates && (spec.Use.Judged() || in.set.IsSet("CONCURRENCY"))
	switch {
	case j.Replay != nil && len(classes) > 1 && own >= 0:
		return fmt.Errorf("a trace brings its own requests and times, so the class %s can have no rate, headers or api_key",
			classes[own].Name)
	case chosen && j.Source.Traits().Beside > 0:
		return fmt.Errorf("%s is a closed loop, which cannot keep %s: send rates (SLOBENCH_RATES), or give the class a weight instead",
			spec.Name, workload.OwnRates(classes))
	case j.Offered()*spec.Duration.Seconds() > traffic.MaxRequests && !spec.Probe:
		return fmt.Errorf("with %s, %s would have more than the limit of %d requests",
			workload.OwnRates(classes), spec.Name, traffic.MaxRequests)
	}
	return nil
}

// warmUpDraws returns the scripts that make a warm-up of n requests. Among tenants, it goes on until the server
// has answered one of each class, with which a diagnosis can compare that class.
func (out *sender) warmUpDraws(n int) []int {
	const farthest = 4096
	draws, traits := lo.Times(n, func(i int) int { return -1 - i }), out.job.Source.Traits()
	if n == 0 || traits.Beside == 0 && !out.load.SLO.Pooled() {
		return draws
	}
	seen := lo.Keys(out.warmups)
	for draw := -1; draw > -farthest && len(seen) < len(traits.Classes); draw-- {
		if class := out.job.Source.Script(0, draw).Turns[0].Class; !slices.Contains(seen, class) {
			seen = append(seen, class)
			if draw < -n {
				draws = append(draws, draw)
			}
		}
	}
	return draws
}
