package metrics

import "github.com/slobench/slobench/harness/internal/result"

// merge returns the point that stands for p and the one after it.
func merge(p, next result.Point) result.Point {
	higher := func(a, b *float64) *float64 {
		if a == nil || b != nil && *b > *a {
			return b
		}
		return a
	}
	return result.Point{
		At:          p.At,
		Running:     higher(p.Running, next.Running),
		Waiting:     higher(p.Waiting, next.Waiting),
		KVUse:       higher(p.KVUse, next.KVUse),
		Preemptions: higher(p.Preemptions, next.Preemptions),
	}
}
