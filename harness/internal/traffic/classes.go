package traffic

// Covering returns how many arrivals of a closed loop it takes to draw each class of its mix so many times, and at least as many
// as it has. It stays within a bound, and does not wait for draws that lie beyond that.
func (j Job) Covering(draws int) int {
	const most = 1024
	classes := j.Source.Traits().Classes
	arrivals, drawn, covered := j.Requests, map[string]int{}, 0
	for index := 0; index < most && covered < len(classes); index++ {
		class := j.Script(0, index).Turns[0].Class
		drawn[class]++
		if drawn[class] <= draws {
			arrivals = max(arrivals, index+1)
		}
		if drawn[class] == draws {
			covered++
		}
	}
	return arrivals
}
