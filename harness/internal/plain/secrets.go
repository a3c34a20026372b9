package plain

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
)

// Redacted stands where a secret was.
const Redacted = "[redacted]"

// Secrets are texts that must reach no file, log or error. The zero value holds none.
type Secrets []string

// Redact removes every secret from s, also where a server has echoed it escaped
// for JSON or a URL, or in base64. Redact before clipping, which could cut one in half.
func (secrets Secrets) Redact(s string) string {
	var spellings []string
	for _, secret := range secrets {
		if secret == "" {
			continue
		}
		quoted, _ := json.Marshal(secret) // a string always marshals
		inJSON := string(quoted[1 : len(quoted)-1])
		spellings = append(spellings, secret, inJSON, strings.ReplaceAll(inJSON, "/", `\/`),
			url.QueryEscape(secret), url.PathEscape(secret), base64.RawStdEncoding.EncodeToString([]byte(secret)))
	}
	slices.SortFunc(spellings, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	pairs := make([]string, 0, 2*len(spellings))
	for _, spelling := range spellings {
		pairs = append(pairs, spelling, Redacted)
	}
	return strings.NewReplacer(pairs...).Replace(s)
}
