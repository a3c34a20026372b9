package benchfile

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/slobench/slobench/harness/internal/text/plain"
)

// Name builds a name such as "Serving/c=4", whose parts benchstat can select.
// What benchstat would split at or cut off, such as a slash, a space or a final
// "-3", is percent-encoded, so that different texts give different names.
// With an empty base it returns the parts alone, for testing.B.Run.
func Name(base string, pairs ...Pair) string {
	var parts []string
	if base != "" {
		parts = append(parts, escape(base, "%/"))
	}
	for _, pair := range pairs {
		parts = append(parts, escape(pair.Key, "%/=")+"="+escape(pair.Value, "%/"))
	}
	name := strings.Join(parts, "/")
	if stem := TrimProcs(name); stem != name {
		return stem + "%2D" + name[len(stem)+1:]
	}
	return name
}

// Saturation opens the name of a gate's saturating load, and its concurrency follows. That is found anew for each baseline.
const Saturation = "saturation="

// SaturatedAt returns the concurrency that the name of such a load or benchmark gives, and 0 for any other name.
func SaturatedAt(name string) int {
	_, number, _ := strings.Cut("/"+TrimProcs(name), "/"+Saturation)
	concurrency, _ := strconv.Atoi(number)
	return concurrency
}

// Written returns a name as a file spells it, so that it matches one that was read.
func Written(name string) string { return escape(name, "") }

// TrimProcs returns name without the -GOMAXPROCS suffix that go test appends.
func TrimProcs(name string) string { return procs.ReplaceAllString(name, "") }

var procs = regexp.MustCompile(`-\d+$`)

// SplitConfig cuts a benchmark's name into its suite, the part that names a plan's config, and the rest.
// "Sweep/config=a/rate=2" gives "Sweep", "/config=a" and "/rate=2". Either of the last two may be empty.
func SplitConfig(name string) (suite, config, rest string) {
	parts := configName.FindStringSubmatch(name)
	return parts[1], parts[2], parts[3]
}

var configName = regexp.MustCompile(`(?s)^([^/]*)(/config=[^/]*)?(.*)$`)

// escape percent-encodes spaces, whatever does not print, and the reserved characters.
func escape(s, reserved string) string {
	var b strings.Builder
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		if r == ' ' || r == utf8.RuneError || !unicode.IsPrint(r) || strings.ContainsRune(reserved, r) {
			for i := range size {
				fmt.Fprintf(&b, "%%%02X", s[i])
			}
		} else {
			b.WriteRune(r)
		}
		s = s[size:]
	}
	return plain.Log(b.String())
}
