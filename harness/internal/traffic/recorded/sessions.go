package recorded

import "time"

// A link holds the positions of the turns before and after a row, each plus one, so that 0 is none.
type link struct{ previous, next int32 }

// link chains the sorted rows of each session. A row is continued only once:
// where a conversation branches, the later branch is a session of its own.
func (t *Trace) link(sessions int) {
	if sessions == 0 {
		return
	}
	open := make([]int32, sessions+1) // by session: its latest row plus one, until that is continued
	for i, row := range t.Rows {
		_, d := t.details.at(row.detail)
		if before := open[d.parent]; before > 0 && d.parent != 0 {
			if t.links == nil {
				t.links = make([]link, len(t.Rows))
			}
			t.links[i].previous, t.links[before-1].next, open[d.parent] = before, int32(i+1), 0
		}
		open[d.session] = int32(i + 1)
	}
}

// HasSessions reports whether any row continues another.
func (t *Trace) HasSessions() bool { return t.links != nil }

// Previous returns the position of the turn that the row at i continues, if there is one.
func (t *Trace) Previous(i int) (int, bool) {
	if t.links == nil {
		return 0, false
	}
	return int(t.links[i].previous) - 1, t.links[i].previous > 0
}

// Next returns the position of the turn that continues the row at i, if there is one.
func (t *Trace) Next(i int) (int, bool) {
	if t.links == nil {
		return 0, false
	}
	return int(t.links[i].next) - 1, t.links[i].next > 0
}

// Delay returns how long after the last reply of its session a later turn is due. It reports false for one that is due at its own time.
func (t *Trace) Delay(row Row) (time.Duration, bool) {
	_, d := t.details.at(row.detail)
	return d.delay, d.follows
}
