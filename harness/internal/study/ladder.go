package study

// Ladder decides when rising rates have nothing more to show. The zero value is ready.
type Ladder struct {
	rate     float64
	hopeless int // rates in a row, up to rate
}

// Add takes the verdict on a rate.
func (l *Ladder) Add(rate float64, hopeless bool) {
	switch {
	case !hopeless:
		l.hopeless = 0
	case rate > l.rate:
		l.hopeless++
	case rate < l.rate:
		l.hopeless = 1
	}
	l.rate = rate
}

// Beyond reports whether rate lies above two hopeless rates in a row. One
// alone may be an accident, such as a cold cache or a pause of the server.
func (l *Ladder) Beyond(rate float64) bool { return l.hopeless >= 2 && rate > l.rate }
