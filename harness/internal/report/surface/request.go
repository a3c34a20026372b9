package surface

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"unique"

	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
)

// A request is as much of a record as it takes to judge it again. It is small, because
// a load may hold a million. A failed request has no figures.
type request struct {
	id        int32
	due       float32 // in ms after the first; absent where its load's rate tells that, and for a trace
	kind      unique.Handle[kind]
	wait      record.Millis
	figures   [slo.Count]record.Millis
	ttftLimit record.Millis // absent means the contract's
}

// kind is what many requests share.
type kind struct {
	status      record.Status
	class       string
	trial, turn int
	inputTokens int  // 0 means the contract's
	inputs      int  // of an embeddings or a rerank request
	bare        bool // its file gave it no status
}

func compact(r *record.Request) request {
	out := request{
		id: int32(r.Index), due: float32(r.Due), wait: r.Wait, ttftLimit: r.TTFTLimit,
		kind: unique.Make(kind{
			cmp.Or(r.Status, record.OK), r.Class, max(1, r.Trial), r.Turn, cmp.Or(r.AskedInput, r.InputTokens), r.Inputs, r.Status == "",
		}),
	}
	for m := range slo.Count {
		out.figures[m] = *slo.Metrics[m].In(r)
		if out.kind.Value().status != record.OK {
			out.figures[m] = record.Absent
		}
	}
	return out
}

// record returns what r keeps of its record.
func (r *request) record(c *Contract) record.Request {
	out, kind := record.New(), r.kind.Value()
	out.Index, out.Trial, out.Status, out.Class, out.Turn = int(r.id), kind.trial, kind.status, kind.class, kind.turn
	out.Due, out.Wait, out.TTFTLimit, out.AskedInput = record.Millis(r.due), r.wait, r.ttftLimit, cmp.Or(kind.inputTokens, c.InputTokens)
	out.AskedOutput, out.OutputTokens = c.OutputTokens, c.OutputTokens // which tells whether a reply should have had a TPOT
	out.Inputs, out.InputTokens = kind.inputs, out.AskedInput
	if out.Inputs > 0 {
		out.AskedOutput, out.OutputTokens = 0, 0
	}
	for m, figure := range r.figures {
		*slo.Metrics[m].In(&out) = figure
	}
	return out
}

func inOrder(a, b request) int {
	x, y := a.kind.Value(), b.kind.Value()
	return cmp.Or(cmp.Compare(x.trial, y.trial), cmp.Compare(a.id, b.id), cmp.Compare(x.turn, y.turn))
}

// UnmarshalJSON implements [json.Unmarshaler].
func (r *request) UnmarshalJSON(data []byte) error {
	in, id := record.New(), int32(-1)
	in.Due = record.Absent
	fields := slo.Members{
		"request_id": &id, "trial": &in.Trial, "status": &in.Status, "class": &in.Class, "turn": &in.Turn, "inputs": &in.Inputs,
		"input_tokens": &in.InputTokens, "due_ms": &in.Due, "wait_ms": &in.Wait, "ttft_slo_ms": &in.TTFTLimit,
	}
	for _, metric := range &slo.Metrics {
		fields[metric.Field] = metric.In(&in)
	}
	if _, err := fields.Read(data); err != nil {
		return err
	}
	in.Index = int(id)
	*r = compact(&in)
	switch {
	case id < 0:
		return errors.New("a request has no request_id from 0 up")
	case r.due < 0 || r.wait < 0 || in.InputTokens < 0 || in.Inputs < 0 ||
		slices.ContainsFunc(r.figures[:], func(m record.Millis) bool { return m < 0 }):
		return fmt.Errorf("request %d has a negative figure", id)
	}
	return nil
}

func (r *request) appendJSON(b []byte, e *encoder) []byte {
	kind := r.kind.Value()
	if kind.trial == 1 {
		kind.trial = 0
	}
	b = append(b, unclosed(e, struct {
		ID          int32         `json:"request_id"`
		Trial       int           `json:"trial,omitempty"`
		Status      record.Status `json:"status"`
		Class       string        `json:"class,omitempty"`
		Turn        int           `json:"turn,omitempty"`
		Inputs      int           `json:"inputs,omitempty"`
		InputTokens int           `json:"input_tokens,omitempty"`
	}{r.id, kind.trial, kind.status, kind.class, kind.turn, kind.inputs, kind.inputTokens})...)
	if record.Millis(r.due).Present() {
		b = strconv.AppendFloat(append(b, `,"due_ms":`...), float64(r.due), 'f', -1, 32)
	}
	b = appendMillis(append(b, `,"wait_ms":`...), r.wait, "null")
	for m, figure := range r.figures {
		b = append(append(append(b, `,"`...), slo.Metrics[m].Field...), `":`...)
		b = appendMillis(b, figure, "null")
	}
	b = appendMillis(append(b, `,"ttft_slo_ms":`...), r.ttftLimit, "null")
	return append(b, '}')
}

func appendMillis(b []byte, m record.Millis, absent string) []byte {
	if !m.Present() {
		return append(b, absent...)
	}
	return strconv.AppendFloat(b, float64(m), 'f', -1, 64)
}

// metricsHash is the recipe of request_metrics_sha256. It covers what was
// measured and no limit, so that judging again leaves it as it was.
func metricsHash(requests []request) string {
	sum := sha256.New()
	sum.Write([]byte("request_id,status,wait_ms,ttft_ms,tpot_ms,e2e_ms\r\n"))
	var row []byte
	for i := range requests {
		r := &requests[i]
		row = strconv.AppendInt(row[:0], int64(r.id), 10)
		row = append(append(row, ','), r.kind.Value().status...)
		for _, m := range [...]record.Millis{r.wait, r.figures[slo.TTFT], r.figures[slo.TPOT], r.figures[slo.E2E]} {
			row = appendMillis(append(row, ','), m, "")
		}
		row = append(row, "\r\n"...)
		sum.Write(row)
	}
	return hex.EncodeToString(sum.Sum(nil))
}
