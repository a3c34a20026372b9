package dialect

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/slobench/slobench/harness/internal/client/wire"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// address is where a server's routes are, however its URL was spelled.
type address struct {
	origin   url.URL // scheme, host and query
	user     *url.Userinfo
	root     string // the path above the native routes, /health and /metrics
	base     string // the path above the OpenAI routes: usually root + /v1
	route    *route // named by the URL, or nil
	rerankV2 bool   // the URL names Cohere's /v2/rerank, beside which all other routes are still under /v1

	deployment string // the model that an Azure URL names
}

var (
	versionSegment = regexp.MustCompile(`/v\d+[a-z\d]*(/openai)?$`)
	deploymentPath = regexp.MustCompile(`/openai/deployments/([^/]+)$`)
	azureBase      = regexp.MustCompile(`/openai(/v1|/deployments/[^/]+)?$`)
	foreignRoute   = regexp.MustCompile(`/(v\d+/((audio|images)/\w+|moderations|realtime|score|classify|embed)|api/embed)$`)
	secretName     = regexp.MustCompile(`(?i)auth|key|token|secret|pass|cookie|credential|sig|session|code`)
	headerName     = regexp.MustCompile("^[-!#$%&'*+.^_`|~0-9A-Za-z]+$")
)

// parseAddress quotes nothing of a URL that it cannot parse, since it cannot tell which part is secret.
func parseAddress(o Options) (address, error) {
	raw := strings.TrimSpace(o.URL)
	bare := !strings.Contains(strings.SplitN(raw, "?", 2)[0], "://")
	if bare {
		raw = "http://" + raw
	}
	u, err := url.Parse(raw)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return address{}, errors.New("the server's URL is not valid: write it like http://localhost:8000, " +
			"and percent-encode any credentials in it")
	}
	// A bare name with a key is a hosted API, and the key must not travel in the clear.
	local := u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()
	if bare && (u.Port() == "443" || u.Port() == "" && o.APIKey != "" && !local) {
		u.Scheme = "https"
	}
	a := address{origin: url.URL{Scheme: u.Scheme, Host: u.Host, RawQuery: u.RawQuery}, user: u.User}
	path := strings.TrimRight(u.Path, "/")
	for _, r := range routes {
		if ending := r.path; strings.HasSuffix(path, ending) || r.alias != "" && strings.HasSuffix(path, r.alias) {
			path, a.route = strings.TrimSuffix(strings.TrimSuffix(path, r.alias), ending), r
			break
		}
	}
	if ending := foreignRoute.FindString(path); ending != "" && a.route == nil {
		return address{}, badInput("the URL ends in " + ending + ", a route that slobench cannot measure: " +
			"give the server's base URL, and choose a route with SLOBENCH_API")
	}
	a.rerankV2 = a.route == rerank && strings.HasSuffix(path, "/v2")
	if a.rerankV2 {
		path = strings.TrimSuffix(path, "2") + "1"
	}
	a.root, a.base = strings.TrimSuffix(path, "/v1"), path
	namedBase := a.route != nil && !a.route.native()
	if match := deploymentPath.FindStringSubmatch(path); match != nil {
		a.deployment = match[1]
	} else if !namedBase && !versionSegment.MatchString(path) {
		a.base += "/v1"
	}
	return a, nil
}

func (a address) url(path string) *url.URL {
	u := a.origin
	u.Path = path
	return &u
}

func (a address) routeURL(r *route) *url.URL {
	if r.native() {
		return a.url(a.root + r.path)
	}
	if a.rerankV2 && r == rerank {
		return a.url(a.root + "/v2" + r.path)
	}
	if r == responses && a.route != responses { // Azure has it under no deployment
		return a.url(deploymentPath.ReplaceAllString(a.base, "/openai") + r.path)
	}
	return a.url(a.base + r.path)
}

// public returns u without its credentials and its query.
func public(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}

// looksSecret judges a header or a query parameter. Keys are long, and short
// values such as "1" would be found in every message.
func looksSecret(name, value string) bool { return secretName.MatchString(name) || len(value) >= 20 }

func userSecrets(user *url.Userinfo) plain.Secrets {
	if user == nil {
		return nil
	}
	password, _ := user.Password()
	return plain.Secrets{cmp.Or(password, user.Username()), wire.BasicToken(user)}
}

func (a address) secrets(o Options) plain.Secrets {
	secrets := slices.Concat(o.Secrets, userSecrets(a.user), plain.Secrets{strings.TrimSpace(o.APIKey)})
	for pair := range strings.SplitSeq(a.origin.RawQuery, "&") {
		if name, value, _ := strings.Cut(pair, "="); looksSecret(name, value) {
			unescaped, _ := url.QueryUnescape(value) // the value as written is covered anyway
			secrets = append(secrets, value, unescaped)
		}
	}
	for name, values := range o.Headers {
		for _, value := range values {
			if !looksSecret(name, value) || http.CanonicalHeaderKey(name) == "Host" {
				continue
			}
			secrets = append(secrets, value)
			if _, token, ok := strings.Cut(value, " "); ok && secretName.MatchString(name) {
				secrets = append(secrets, token) // without "Bearer"
			}
		}
	}
	return secrets
}

// header returns what is sent with every request to a route, which is nil if probing is to choose it.
func (a address) header(o Options, r *route) (http.Header, error) {
	header := http.Header{"User-Agent": {"slobench"}, "Content-Type": {"application/json"}}
	if a.user != nil {
		header.Set("Authorization", "Basic "+wire.BasicToken(a.user))
	}
	if key := strings.TrimSpace(o.APIKey); key != "" {
		header.Set("Authorization", "Bearer "+key)
		if signed := strings.Count(key, ".") == 2; azureBase.MatchString(a.base) && !signed {
			header.Set("Api-Key", key) // Azure takes only an Entra ID token as a bearer's
		}
	}
	if r != nil && r.authorize != nil {
		r.authorize(header, strings.TrimSpace(o.APIKey))
	}
	for name, values := range o.Headers {
		header[http.CanonicalHeaderKey(name)] = values
	}
	for name, values := range header {
		if !headerName.MatchString(name) {
			return nil, fmt.Errorf("%q is not a valid header name", name)
		}
		if strings.ContainsFunc(strings.Join(values, ""), unicode.IsControl) {
			return nil, fmt.Errorf("the value of the %s header holds a control character, such as a line break", name)
		}
	}
	return header, nil
}

// trustedCAs returns the system's certificates and those in file, or nil for the system's alone.
func trustedCAs(file string) (*x509.CertPool, error) {
	if file == "" {
		return nil, nil
	}
	pem, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("reading the CA file: %w", err)
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	if !pool.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("the CA file %s holds no PEM certificate", file)
	}
	return pool, nil
}
