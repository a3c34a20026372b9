package sheet

import (
	"fmt"
	"io"
	"slices"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
)

// A request is a record, and where it comes from.
type request struct {
	*record.Request
	source result.Source
	load   *result.Load // nil for the load during which a run was killed
}

// Requests writes a row for each request, warm-up included, as it reads them.
func Requests(w io.Writer, s Selection) error {
	columns := requestColumns()
	for _, tier := range s.furtherTiers() {
		columns = append(columns, column[request]{tier.Key() + "_met", func(r request) string {
			if r.load == nil {
				return ""
			}
			return r.met(slices.Index(r.load.SLO.AllTiers(), tier))
		}})
	}
	t, err := newTable(w, runColumns("slobench-requests-v1", request.origin, columns))
	for i := 0; i < len(s.Sources) && err == nil; i++ {
		err = s.addRequests(t, s.Sources[i])
	}
	return t.end(err)
}

func (r request) origin() origin { return origin{r.source, result.KeyOf(r.Request)} }

// addRequests adds one run's requests, and then returns an error if any are missing.
func (s Selection) addRequests(t table[request], source result.Source) error {
	loads, found := map[result.Key]*result.Load{}, map[*result.Load]int{}
	for _, l := range source.Run.Loads {
		loads[l.Key()] = l
	}
	for r, err := range source.Records {
		if err != nil {
			return err
		}
		l := loads[result.KeyOf(r)]
		if l != nil && l.Counts(r) {
			found[l]++
		}
		if !s.takes(result.KeyOf(r)) {
			continue
		}
		if err := t.add(request{r, source, l}); err != nil {
			return err
		}
	}
	for _, l := range source.Run.Loads {
		if l.Summary != nil && s.takes(l.Key()) && found[l] < l.Summary.Requests {
			return fmt.Errorf("%s is damaged: %s holds %d of the %d records of %s",
				source.Path, result.RequestsFile, found[l], l.Summary.Requests, source.Run.Qualify(l.Config, l.Name))
		}
	}
	return nil
}

// met says whether r met the SLO in one of its load's tiers. A request that does not count is never judged.
func (r request) met(tier int) string {
	if r.load == nil || !r.load.Counts(r.Request) || tier < 0 {
		return ""
	}
	return truth(r.load.SLO.For(r.Request, tier).Met(r.Request))
}

func (r request) sent() bool { return r.Status != record.OverContext && r.Status != record.Abandoned }

func (r request) generates() bool { return r.sent() && r.Inputs == 0 }

func requestColumns() []column[request] {
	return []column[request]{
		{"index", func(r request) string { return whole(r.Index) }},
		{"warmup", func(r request) string { return truth(r.Warmup) }},
		{"counted", func(r request) string {
			return only(r.load != nil, truth(r.load != nil && r.load.Counts(r.Request)))
		}},
		{"class", func(r request) string { return text(r.Class) }},
		{"turn", func(r request) string { return counted(r.Turn) }},
		{"request_id", func(r request) string { return text(r.RequestID) }},
		{"status", func(r request) string { return text(r.Status) }},
		{"http_status", func(r request) string { return counted(r.HTTPStatus) }},
		{"error", func(r request) string { return text(r.Error) }},
		{"met", func(r request) string { return r.met(0) }},
		{"due_ms", func(r request) string { return millis(r.Due) }},
		{"wait_ms", func(r request) string { return only(r.sent(), millis(r.Wait)) }},
		{"lag_ms", func(r request) string { return only(r.sent(), millis(r.Lag)) }},
		{"ttft_ms", func(r request) string { return millis(r.TTFT) }},
		{"tpot_ms", func(r request) string { return millis(r.TPOT) }},
		{"e2e_ms", func(r request) string { return millis(r.E2E) }},
		{"answer_ms", func(r request) string { return millis(r.Answer) }},
		{"end_ms", func(r request) string { return only(r.sent(), millis(r.End)) }},
		{"itl_ms", func(r request) string { return millis(r.ITL) }},
		{"itl_max_ms", func(r request) string { return millis(r.MaxITL) }},
		{"ttft_slo_ms", func(r request) string { return millis(r.TTFTLimit) }},
		{"input_tokens", func(r request) string { return counted(r.InputTokens) }},
		{"output_tokens", func(r request) string { return only(r.generates(), whole(r.OutputTokens)) }},
		{"cached_tokens", func(r request) string { return only(r.CachedTokens != record.Unknown, whole(int(r.CachedTokens))) }},
		{"tokens_estimated", func(r request) string { return only(r.generates(), truth(r.Estimated)) }},
		{"inputs", func(r request) string { return counted(r.Inputs) }},
		{"asked_input_tokens", func(r request) string { return counted(r.AskedInput) }},
		{"asked_output_tokens", func(r request) string { return counted(r.AskedOutput) }},
		{"finish_reason", func(r request) string { return text(r.Finish) }},
		{"retried", func(r request) string { return truth(r.Retried) }},
		{"server_prefill_ms", func(r request) string { return only(r.ServerPrefill > 0, millis(r.ServerPrefill)) }},
		{"server_prefill_tokens", func(r request) string { return counted(r.ServerPrefillTokens) }},
		{"server_decode_ms", func(r request) string { return only(r.ServerDecode > 0, millis(r.ServerDecode)) }},
		{"server_decode_tokens", func(r request) string { return counted(r.ServerDecodeTokens) }},
	}
}
