package settings

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/text/textfile"
)

// Limits on a YAML file, far above what anyone writes by hand.
const (
	maxExpanded = 4 << 20 // roughly in bytes, with every alias written out
	maxDepth    = 32
)

// document is a YAML file being read. Its methods report faults with file and line, and carry on.
type document struct {
	*faults
	name string // in messages
	dir  string // where its relative paths start
	path string // empty if it is embedded

	imports imports // only a plan or a scenario has any
}

// openDocument reads the file that a names: NAME.yaml in embedded, or else a path.
// The root is nil after a fault.
func openDocument(f *faults, a assignment, embedded fs.FS) (document, *yaml.Node) {
	d := document{faults: f, name: a.text, dir: a.dir}
	data, err := fs.ReadFile(embedded, a.text+".yaml")
	if err != nil {
		d.path = absolute(a.text, a.dir)
		d.dir = filepath.Dir(d.path)
		if _, err := os.Stat(d.path); errors.Is(err, fs.ErrNotExist) {
			f.addf("%s: %q is neither a file (%s) nor one of %s", a, a.text, d.path, embeddedNames(embedded))
			return d, nil
		}
		data, err = textfile.ReadAll(d.path, textfile.Plan)
		err = cmp.Or(err, textfile.Check(d.path, 1, data))
		if err != nil {
			f.addf("%s: %w", a, err)
			return d, nil
		}
	}
	return d, d.parse(data)
}

func embeddedNames(embedded fs.FS) string {
	files, _ := fs.Glob(embedded, "*.yaml") // the pattern is valid
	return strings.ReplaceAll(strings.Join(files, ", "), ".yaml", "")
}

var (
	syntaxPrefix = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	codeFence    = regexp.MustCompile("(?m)^```\\w* *$") // comes along when a plan is copied from Markdown
	falseSpace   = regexp.MustCompile(`(?m)^ *\t|\x{a0}`)
	// unquotedPlaceholder matches a line on which a placeholder is joined to other text, outside quotes.
	unquotedPlaceholder = regexp.MustCompile(`(?m)^(?:[^"'#\n]|"[^"\n]*"|'[^'\n]*')*?` +
		`(?:\{[\w:-]+\}[^\s,\]}]|[\[,] *[\w./=:-]+\{[\w:-]+\})`)
)

// syntaxFault restates the library's error, which does not name the usual causes.
func (d document) syntaxFault(data []byte, err error) {
	place := d.name
	if match := syntaxPrefix.FindStringSubmatch(err.Error()); match != nil && match[1] != "" {
		place += ":" + match[1]
	}
	cause := syntaxPrefix.ReplaceAllString(err.Error(), "")
	line := func(at []int) int { return 1 + bytes.Count(data[:at[0]], []byte("\n")) }
	if at := falseSpace.FindIndex(data); at != nil {
		cause += fmt.Sprintf("; line %d has a tab or a no-break space, where YAML wants plain spaces", line(at))
	}
	if at := unquotedPlaceholder.FindIndex(data); at != nil {
		cause += fmt.Sprintf(`; line %d joins a placeholder to other text, which needs quotes, as in "{env:BUILD}/bin/server"`, line(at))
	}
	d.addf("%s: not valid YAML: %s", place, cause)
}

func (d document) parse(data []byte) *yaml.Node {
	var roots []*yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(codeFence.ReplaceAll(data, nil))); ; {
		var file yaml.Node
		if err := decoder.Decode(&file); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			d.syntaxFault(data, err)
			return nil
		}
		if len(file.Content) > 0 && !isNull(file.Content[0]) {
			roots = append(roots, file.Content[0])
		}
	}
	switch {
	case len(roots) == 0:
		d.addf("%s: the file is empty", d.name)
	case len(roots) > 1:
		d.failf(roots[1], "a second YAML document: the file must hold one")
	case !resolve(roots[0], 0, new(maxExpanded)):
		d.addf("%s: too large or too deeply nested once its YAML aliases are expanded", d.name)
	default:
		return roots[0]
	}
	return nil
}

// resolve replaces the aliases under n by what they stand for. It reports whether
// the result is within the limits, which a cycle or an alias bomb is not.
func resolve(n *yaml.Node, depth int, budget *int) bool {
	const nodeCost = 16
	*budget -= nodeCost + len(n.Value)
	if *budget < 0 || depth > maxDepth {
		return false
	}
	for i, child := range n.Content {
		if child.Kind == yaml.AliasNode {
			n.Content[i] = child.Alias
		}
		if !resolve(n.Content[i], depth+1, budget) {
			return false
		}
	}
	return true
}

func isNull(n *yaml.Node) bool { return n.ShortTag() == "!!null" }

func (d document) place(n *yaml.Node) string { return fmt.Sprintf("%s:%d", d.name, n.Line) }

func (d document) failf(n *yaml.Node, format string, args ...any) {
	d.addf("%s: %s", d.place(n), fmt.Sprintf(format, args...))
}

// entry is one key of a mapping, with its value.
type entry struct {
	key       string
	at, value *yaml.Node
}

// entries returns the keys of a mapping in order, followed by those merged in with "<<". An absent mapping has none.
func (d document) entries(n *yaml.Node, what string) []entry {
	if n == nil {
		return nil
	}
	if n.Kind != yaml.MappingNode {
		d.failf(n, "%s must be a mapping of keys to values", what)
		return nil
	}
	var own, merged []entry
	seen := map[string]bool{}
	for pair := range slices.Chunk(n.Content, 2) {
		switch key, value := pair[0], pair[1]; {
		case key.ShortTag() == "!!merge":
			for _, source := range items(value) {
				merged = append(merged, d.entries(source, `what "<<" merges`)...)
			}
		case seen[key.Value]:
			d.failf(key, "%.60q appears twice in %s", key.Value, what)
		default:
			own, seen[key.Value] = append(own, entry{key.Value, key, value}), true
		}
	}
	for _, e := range merged {
		if !seen[e.key] {
			own, seen[e.key] = append(own, e), true
		}
	}
	return own
}

// fields returns the values of a mapping whose keys must be among known.
func (d document) fields(n *yaml.Node, what string, known ...string) map[string]*yaml.Node {
	values := map[string]*yaml.Node{}
	for _, e := range d.entries(n, what) {
		switch {
		case !slices.Contains(known, e.key):
			d.failf(e.at, "unknown key %.60q in %s: %s", e.key, what, suggest(e.key, known, "%q", "the keys are "+strings.Join(known, ", ")))
		case isNull(e.value):
			d.failf(e.at, "%s has no value", e.key)
		default:
			values[e.key] = e.value
		}
	}
	return values
}

// items returns the items of a list. Any other value is a list of one.
func items(n *yaml.Node) []*yaml.Node {
	if n.Kind == yaml.SequenceNode {
		return n.Content
	}
	return []*yaml.Node{n}
}

// barePlaceholder returns the text of a placeholder such as {port} that has no quotes, and so is a mapping to YAML.
func barePlaceholder(n *yaml.Node) (text string, ok bool) {
	inBraces := n.Kind == yaml.MappingNode && n.Style&yaml.FlowStyle != 0
	if inBraces && len(n.Content) == 2 && n.Content[1].Value == "" && isNull(n.Content[1]) {
		return "{" + n.Content[0].Value + "}", true
	}
	return "", false
}

// scalar returns the text of a single value, as it was written.
func (d document) scalar(n *yaml.Node, what string) string {
	switch text, bare := barePlaceholder(n); {
	case bare:
		return text
	case n.Kind == yaml.MappingNode && len(n.Content) == 2 && n.Content[0].Value == "env":
		d.failf(n, "%s must be a single value; to take it from a variable, write {env:NAME} without a space", what)
	case n.Kind != yaml.ScalarNode:
		d.failf(n, "%s must be a single value; put it in quotes if it holds { [ or \": \"", what)
	}
	return n.Value
}

// assign adds to l the value n of v, if there is one, under the given key, as the text that the variable would hold.
func (d document) assign(l layer, v variable, key string, n *yaml.Node) {
	var parts []string
	if n == nil {
		return
	}
	before := len(d.all)
	d.checkUnsplit(n, v, key)
	switch {
	case n.Kind != yaml.ScalarNode && v.is("json"):
		parts = []string{d.json(n, key)}
	case n.Kind == yaml.MappingNode && v.is("pairs"):
		for _, e := range d.entries(n, key) {
			parts = append(parts, e.key+"="+d.scalar(e.value, e.key))
		}
	case n.Kind == yaml.MappingNode && v.is("headers"):
		lines := plain.Each(d.entries(n, key), func(e entry) string { return e.key + ": " + d.scalar(e.value, e.key) })
		parts = []string{strings.Join(lines, "\n")}
	case v.isList():
		for _, item := range items(n) {
			parts = append(parts, d.scalar(item, "an item of "+key))
		}
	default:
		parts = []string{d.settingText(n, v, key)}
	}
	if len(d.all) == before {
		l[v.name()] = assignment{text: v.trim(strings.Join(parts, ",")), key: key, place: d.place(n), dir: d.dir}
	}
}

func (d document) json(n *yaml.Node, what string) string {
	var value any
	var encoded []byte
	err := n.Decode(&value)
	if err == nil {
		encoded, err = json.Marshal(value)
	}
	if err != nil {
		d.failf(n, "%s cannot be written as JSON: its keys must be distinct strings and its numbers finite", what)
	}
	return string(encoded)
}

// checkVersion refuses a file of a format that this program does not know.
func (d document) checkVersion(n *yaml.Node) {
	if n != nil && n.Value != "1" {
		d.failf(n, "version %.20q is not one that this slobench reads: want version: 1", n.Value)
	}
}
