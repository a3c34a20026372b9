package settings

import (
	"encoding/json"
	"maps"
	"net/textproto"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
	"github.com/tidwall/gjson"

	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/text/secret"
)

// shortestGuess is the length below which a value that is only presumed secret
// is not hunted for in other text: redacting every "1" would ruin a log.
const shortestGuess = 6

func tooShort(guess string) bool { return len(guess) < shortestGuess }

var queryValue = regexp.MustCompile(`([?&#](?:[^=&]*=)?)[^&]*`)

// PublicURL returns address with placeholders for its credentials and query
// values. It works on the text, so that it also covers a URL that does not parse.
func PublicURL(address string) string {
	head := scheme.FindString(address)
	rest := address[len(head):]
	if at := strings.LastIndex(rest, "@"); at >= 0 {
		if strings.Contains(rest[:at], "?") { // either side of the @ may be the secret
			return head + plain.Redacted
		}
		rest = plain.Redacted + rest[at:]
	}
	return head + queryValue.ReplaceAllString(rest, "${1}"+plain.Redacted)
}

func urlSecrets(address string) (sure, guessed plain.Secrets) {
	u, err := splitURL(address)
	if err != nil {
		return nil, nil
	}
	if u.User != nil {
		password, _ := u.User.Password()
		sure = plain.Secrets{u.User.String() + "@", u.User.Username() + ":" + password} // the second is what basic auth encodes
		guessed = plain.Secrets{password}
		if password == "" {
			guessed = plain.Secrets{u.User.Username()}
		}
	}
	for pair := range strings.SplitSeq(u.RawQuery, "&") {
		value := pair[strings.Index(pair, "=")+1:]
		decoded, _ := url.QueryUnescape(value)
		guessed = append(guessed, value, decoded)
	}
	return sure, guessed
}

// public returns the text of a value of v as it may be shown.
func (v variable) public(text string) string {
	switch {
	case v.is("secret"):
		return plain.Redacted
	case v.is("url"):
		return lo.Ternary(v.isList(), publicList, PublicURL)(text)
	case v.name() == "EXTRA_BODY":
		return publicBody(text)
	}
	return text
}

// Secrets returns the texts that must reach no file, log or error.
func (s Settings) Secrets() plain.Secrets {
	secrets := plain.Secrets{s.APIKey, s.BaselineAPIKey}
	guesses := slices.Concat(s.launchSecrets, s.imported)
	addresses := append([]string{s.URL, s.BaselineURL}, s.Replicas...)
	for _, c := range s.Configs {
		secrets, addresses = append(secrets, c.APIKey), slices.Concat(addresses, []string{c.URL}, c.Replicas)
		if c.Sim != nil {
			secrets = append(secrets, c.Sim.APIKey)
		}
	}
	for _, address := range addresses {
		sure, guessed := urlSecrets(address)
		secrets, guesses = append(secrets, sure...), append(guesses, guessed...)
	}
	headers := slices.Collect(maps.Values(s.Headers))
	for _, c := range s.Workload {
		secrets, headers = append(secrets, c.APIKey), slices.AppendSeq(headers, maps.Values(c.Headers))
	}
	for _, values := range headers {
		for _, value := range values {
			_, token, _ := strings.Cut(value, " ") // what follows a scheme such as Bearer
			guesses = append(guesses, value, token)
		}
	}
	for _, c := range s.Workload {
		_, found := maskBody(c.ExtraBody, nil)
		guesses = append(guesses, found...)
	}
	_, found := maskBody(s.ExtraBody, nil)
	guesses = slices.DeleteFunc(append(guesses, found...), tooShort)
	secrets = append(secrets, guesses...)
	slices.Sort(secrets)
	return slices.DeleteFunc(slices.Compact(secrets), func(text string) bool { return text == "" })
}

// PublicBody returns the extra body fields with placeholders for their secrets.
func (s Settings) PublicBody() map[string]json.RawMessage {
	masked, _ := maskBody(s.ExtraBody, s.imported)
	return masked
}

// maskBody returns body without the known secrets and the texts that look secret or stand under a name that does, and those texts.
func maskBody(body map[string]json.RawMessage, known plain.Secrets) (map[string]json.RawMessage, plain.Secrets) {
	var secrets plain.Secrets
	masked := maps.Clone(body)
	for name, text := range body {
		masked[name] = maskValue(name, gjson.ParseBytes(text), secret.IsName(name), known, &secrets)
	}
	return masked, secrets
}

// maskValue returns a value in compact JSON with sorted keys, as stored descriptions hash it. What was decoded can be encoded.
func maskValue(name string, value gjson.Result, named bool, known plain.Secrets, found *plain.Secrets) (masked json.RawMessage) {
	switch {
	case value.Type == gjson.String:
		public, inside := secret.Mask(known.Redact(value.Str))
		if named && value.Str != "" {
			public, inside = plain.Redacted, plain.Secrets{value.Str}
		}
		*found = append(*found, inside...)
		masked, _ = json.Marshal(public)
	case value.IsArray():
		items := []json.RawMessage{}
		for item := range value.Values() {
			items = append(items, maskValue("", item, named, known, found))
		}
		masked, _ = json.Marshal(items)
	case value.IsObject():
		members := map[string]json.RawMessage{}
		for key, member := range value.All() {
			// A parameter of a JSON Schema may well be called "key".
			parameter := name == "properties" && member.IsObject() && member.Get("type").Type != gjson.Null
			members[key.Str] = maskValue(key.Str, member, named || secret.IsName(key.Str) && !parameter, known, found)
		}
		masked, _ = json.Marshal(members)
	case holdsAny(value.Raw, known):
		masked, _ = json.Marshal(plain.Redacted)
	default:
		return json.RawMessage(value.Raw)
	}
	return masked
}

// publicBody is maskBody for text, all of which may be secret if it does not parse.
func publicBody(text string) string {
	var body map[string]json.RawMessage
	if json.Unmarshal([]byte(text), &body) != nil {
		return plain.Redacted
	}
	masked, secrets := maskBody(body, nil)
	if len(secrets) == 0 {
		return text
	}
	encoded, _ := json.Marshal(masked) // it was just decoded
	return string(encoded)
}

// MarshalJSON implements [json.Marshaler]. It leaves out keys, and writes
// placeholders for header values and for the secret parts of URLs and launch commands.
func (s Settings) MarshalJSON() ([]byte, error) {
	type fields Settings // without this method
	public := fields(s)
	public.URL, public.BaselineURL = PublicURL(s.URL), PublicURL(s.BaselineURL)
	public.ExtraBody = s.PublicBody()
	public.Headers = textproto.MIMEHeader{}
	for name := range s.Headers {
		public.Headers[name] = []string{plain.Redacted}
	}
	return json.Marshal(public)
}
