package result

import "strings"

// ParameterName returns the name of a config's parameter in one spelling, so that --Max-Num-Seqs is max_num_seqs.
func ParameterName(param string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimLeft(param, "-")), "-", "_")
}

// LimitsSequences reports whether a parameter is some server's name for the most requests that it runs at once.
func LimitsSequences(param string) bool {
	switch ParameterName(param) {
	case "mns", "max_sequences", "max_seqs", "max_num_seqs", "max_running_requests", "max_batch_size",
		"np", "parallel", "n_parallel", "num_parallel", "ollama_num_parallel", "slots":
		return true
	}
	return false
}
