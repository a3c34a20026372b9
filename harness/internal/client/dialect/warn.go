package dialect

import "time"

// WarnOfEnd has Send call warn, once, when the reply's pace says that it will end within lead. That is the time
// to connect the next call. Warn must not wait.
// There is no warning of a reply that ends well short of its limit, nor on a server that cannot bear an idle connection.
func (call *Call) WarnOfEnd(lead time.Duration, warn func()) {
	if !kinds[call.client.server.Kind].stallsOnIdle {
		call.lead, call.warn = lead, warn
	}
}

// watchEnd follows each output event of a reply whose end is to be warned of.
func (r *reply) watchEnd() {
	seen := max(r.seen.events, r.seen.ids)
	timed, left := seen-max(r.opening.events, r.opening.ids), r.asked-seen
	if timed > 0 && float64(left)*float64(r.resp.Arrival().Sub(r.opened)) <= float64(timed)*float64(r.lead) {
		r.lead = 0
		r.call.warn()
	}
}
