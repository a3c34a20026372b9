package surface

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"unique"

	"github.com/slobench/slobench/harness/internal/record"
)

// Request is as much of a record as it takes to judge it again, in 64 bytes:
// a load may hold a million. A failed request has no latencies.
type Request struct {
	id, trial   int32
	inputTokens int32 // 0 means the contract's
	bare        bool  // its file gave it no status
	kind        unique.Handle[kind]

	wait, ttft, tpot, e2e record.Millis
	ttftLimit             record.Millis // absent means the contract's
}

// kind is what many requests share.
type kind struct {
	status record.Status
	class  string
	turn   int
}

func compact(r *record.Request) Request {
	out := Request{
		id: int32(r.Index), trial: int32(max(1, r.Trial)), inputTokens: int32(cmp.Or(r.AskedInput, r.InputTokens)),
		kind: unique.Make(kind{r.Status, r.Class, r.Turn}),
		wait: r.Wait, ttft: r.TTFT, tpot: r.TPOT, e2e: r.E2E, ttftLimit: r.TTFTLimit,
	}
	if !r.OK() {
		out.ttft, out.tpot, out.e2e = record.Absent, record.Absent, record.Absent
	}
	return out
}

// Record returns what r keeps of its record.
func (r *Request) Record() record.Request {
	kind := r.kind.Value()
	return record.Request{
		Index: int(r.id), Trial: int(r.trial), Status: kind.status, Class: kind.class, Turn: kind.turn,
		Wait: r.wait, TTFT: r.ttft, TPOT: r.tpot, E2E: r.e2e, TTFTLimit: r.ttftLimit,
	}
}

func inOrder(a, b Request) int {
	return cmp.Or(cmp.Compare(a.trial, b.trial), cmp.Compare(a.id, b.id), cmp.Compare(a.kind.Value().turn, b.kind.Value().turn))
}

// UnmarshalJSON implements [json.Unmarshaler].
func (r *Request) UnmarshalJSON(data []byte) error {
	in := struct {
		ID          *int32         `json:"request_id"`
		Trial       int32          `json:"trial"`
		Status      *record.Status `json:"status"`
		Class       string         `json:"class"`
		Turn        int            `json:"turn"`
		InputTokens int32          `json:"input_tokens"`
		Wait        record.Millis  `json:"wait_ms"`
		TTFT        record.Millis  `json:"ttft_ms"`
		TPOT        record.Millis  `json:"tpot_ms"`
		E2E         record.Millis  `json:"e2e_ms"`
		TTFTLimit   record.Millis  `json:"ttft_slo_ms"`
	}{TTFT: record.Absent, TPOT: record.Absent, E2E: record.Absent, TTFTLimit: record.Absent}
	if err := json.Unmarshal(data, &in); err != nil {
		return err
	}
	if in.ID == nil {
		return errors.New("a request has no request_id")
	}
	if in.Wait < 0 || in.TTFT < 0 || in.TPOT < 0 || in.E2E < 0 || in.InputTokens < 0 {
		return fmt.Errorf("request %d has a negative figure", *in.ID)
	}
	*r = compact(&record.Request{
		Index: int(*in.ID), Trial: int(in.Trial), Status: *cmp.Or(in.Status, new(record.OK)), Class: in.Class, Turn: in.Turn,
		InputTokens: int(in.InputTokens), Wait: in.Wait, TTFT: in.TTFT, TPOT: in.TPOT, E2E: in.E2E, TTFTLimit: in.TTFTLimit,
	})
	r.bare = in.Status == nil
	return nil
}

// appendJSON is written by hand because it runs once per request. quoted remembers each kind's keys.
func (r *Request) appendJSON(b []byte, quoted map[unique.Handle[kind]][]byte) []byte {
	b = strconv.AppendInt(append(b, `{"request_id":`...), int64(r.id), 10)
	if r.trial > 1 {
		b = strconv.AppendInt(append(b, `,"trial":`...), int64(r.trial), 10)
	}
	if quoted[r.kind] == nil {
		object, _ := json.Marshal(struct { // strings always marshal
			Status record.Status `json:"status"`
			Class  string        `json:"class,omitempty"`
			Turn   int           `json:"turn,omitempty"`
		}{r.kind.Value().status, r.kind.Value().class, r.kind.Value().turn})
		quoted[r.kind] = object[1 : len(object)-1]
	}
	b = append(append(b, ','), quoted[r.kind]...)
	if r.inputTokens > 0 {
		b = strconv.AppendInt(append(b, `,"input_tokens":`...), int64(r.inputTokens), 10)
	}
	b = appendMillis(append(b, `,"wait_ms":`...), r.wait, "null")
	b = appendMillis(append(b, `,"ttft_ms":`...), r.ttft, "null")
	b = appendMillis(append(b, `,"tpot_ms":`...), r.tpot, "null")
	b = appendMillis(append(b, `,"e2e_ms":`...), r.e2e, "null")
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
func metricsHash(requests []Request) string {
	sum := sha256.New()
	sum.Write([]byte("request_id,status,wait_ms,ttft_ms,tpot_ms,e2e_ms\r\n"))
	var row []byte
	for i := range requests {
		r := &requests[i]
		row = strconv.AppendInt(row[:0], int64(r.id), 10)
		row = append(append(row, ','), r.kind.Value().status...)
		for _, m := range [...]record.Millis{r.wait, r.ttft, r.tpot, r.e2e} {
			row = appendMillis(append(row, ','), m, "")
		}
		row = append(row, "\r\n"...)
		sum.Write(row)
	}
	return hex.EncodeToString(sum.Sum(nil))
}
