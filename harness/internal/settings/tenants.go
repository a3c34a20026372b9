package settings

import (
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// checkTenants refuses what cannot be honoured of the rates, keys and pass rates that classes have of their own.
func (s Settings) checkTenants(f *faults, all layer) {
	rates := workload.OwnRates(s.Workload)
	if !slices.ContainsFunc(s.Workload, func(c workload.Class) bool { return c.Rate == 0 }) {
		f.addf("every class of the workload has a rate of its own, so none is left to take the rate of a load: give one a weight instead")
	}
	if rates != "" && all.has("TARGET_RATE") {
		f.addf("%s cannot size a deployment that has %s, since each replica was measured with all of that: give the class a weight instead",
			all["TARGET_RATE"], rates)
	}
	if own := lo.CountBy(s.SLO.Classes, func(c slo.Class) bool { return c.PassRate > 0 }); own == len(s.Workload) && s.chose("PASS_RATE") {
		f.addf("%s would apply to no request, since every class has a pass_rate of its own", all["PASS_RATE"])
	}
	hosts := lo.Uniq(lo.FilterMap(s.Configs, func(c Config, _ int) (string, bool) {
		if u, err := splitURL(c.URL); err == nil && c.URL != "" {
			return strings.ToLower(u.Hostname()), true
		}
		return "a server that the run starts", c.Launch != nil
	}))
	if c, ok := lo.Find(s.Workload, func(c workload.Class) bool { return c.APIKey != "" }); ok && len(hosts) > 1 {
		f.addf("the api_key of the class %s may go to only one host, but the configs have %s: measure them in separate runs",
			c.Destination().Tenant, strings.Join(hosts, " and "))
	}
}
