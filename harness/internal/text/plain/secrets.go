package plain

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"html"
	"net/url"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// Redacted stands where a secret was.
const Redacted = "[redacted]"

// Secrets are texts that must reach no file, log or error. The zero value holds none.
type Secrets []string

// Redact removes every secret from s, also where a server has echoed it escaped for
// HTML, JSON or a URL, or in base64. Redact before clipping, which could cut one in half.
func (secrets Secrets) Redact(s string) string {
	var found []string
	for _, secret := range secrets {
		for _, spelling := range spellings(secret) {
			if spelling != "" && strings.Contains(s, spelling) {
				found = append(found, spelling)
			}
		}
	}
	slices.SortFunc(found, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	pairs := lo.FlatMap(found, func(spelling string, _ int) []string { return []string{spelling, Redacted} })
	return strings.NewReplacer(pairs...).Replace(s)
}

// Libraries agree on how HTML spells <, > and &, but not on quotes.
var htmlQuotes = []*strings.Replacer{
	strings.NewReplacer("&#34;", `"`, "&#39;", "'"),
	strings.NewReplacer("&#34;", "&quot;", "&#39;", "'"),
	strings.NewReplacer("&#34;", "&quot;"),
	strings.NewReplacer("&#34;", "&quot;", "&#39;", "&#x27;"),
	strings.NewReplacer("&#34;", "&quot;", "&#39;", "&#039;"),
	strings.NewReplacer("&#34;", "&quot;", "&#39;", "&apos;"),
}

// Go's JSON spells these out, and that of other languages does not.
var bareJSON = strings.NewReplacer(`\u003c`, "<", `\u003e`, ">", `\u0026`, "&")

func spellings(secret string) []string {
	texts := []string{secret, html.EscapeString(secret)}
	for _, quotes := range htmlQuotes {
		texts = append(texts, quotes.Replace(texts[1]))
	}
	all := []string{url.QueryEscape(secret), url.PathEscape(secret), base64.RawStdEncoding.EncodeToString([]byte(secret))}
	for _, text := range slices.Compact(texts) {
		quoted, _ := json.Marshal(text) // a string always marshals
		inJSON := string(quoted[1 : len(quoted)-1])
		bare := bareJSON.Replace(inJSON)
		all = append(all, text, inJSON, bare, strings.ReplaceAll(inJSON, "/", `\/`), strings.ReplaceAll(bare, "/", `\/`))
	}
	return slices.Compact(all)
}
