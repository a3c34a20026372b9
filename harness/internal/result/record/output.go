package record

// An Interval is a stretch of time.
type Interval struct {
	From Millis `json:"from_ms"`
	To   Millis `json:"to_ms"`
}

// Length returns how long i lasted.
func (i Interval) Length() Millis { return i.To - i.From }

// ShortestPause is the least gap in output that a record keeps, and so the shortest outage that is measured.
const ShortestPause Millis = 250

// Output returns the times in which r was getting output, from the start of the load.
// An event that the client read late counts from the earliest that it may have come.
func (r *Request) Output() (all []Interval) {
	sent, span := r.Due+r.Wait, r.Partial
	if r.OK() {
		span = Interval{From: r.TTFT.Or(r.E2E) - r.TTFTDoubt, To: r.E2E}
	}
	if !(span.To > 0) {
		return nil
	}
	if r.Pauses != nil {
		for _, pause := range *r.Pauses {
			all, span.From = append(all, Interval{sent + span.From, sent + pause.From}), pause.To
		}
	}
	return append(all, Interval{sent + span.From, sent + span.To})
}

// Sent reports whether the client tried to send r.
func (r *Request) Sent() bool {
	return r.Status != OverContext && r.Status != Abandoned && r.Status != ClientLimit
}

// Cut reports whether r broke off after the server had taken it. A request that was turned down, or never got output in time, did not.
func (r *Request) Cut() bool {
	switch r.Status {
	case CutStream, Lost:
		return true
	case ErrorEvent, Timeout, Malformed:
		return r.Events > 0 && r.Finish != "content_filter"
	case WrongLength: // some gateways give a stream that broke an ordinary ending
		return r.Events > 0 && r.OutputTokens < r.AskedOutput && EndingOf(r.Finish) == Natural
	}
	return false
}
