package settings

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"
)

// imports is what a plan or a scenario takes from the environment with {env:NAME}.
type imports struct {
	pieces map[*yaml.Node][]piece // of each value that has such a placeholder
	uses   []use
}

// A piece is a part of a value: the plan's own text, or that of a variable.
type piece struct{ text, variable string }

// A use is one variable in one place. An alias makes several of one placeholder.
type use struct {
	piece
	node  *yaml.Node
	path  string // the keys that lead to it, as in configs.launch.command
	place string // the file and the line
}

var (
	// envPlaceholder also matches {{env:NAME}}, which stands for the text {env:NAME}, and ${env:NAME}, which belongs to other programs.
	envPlaceholder = regexp.MustCompile(`\{\{env:[^\s{}]*\}\}|\$?\{env:[^\s{}]*\}`)
	// capitalName tells a variable from other programs' text, such as the tag {env:prod}.
	capitalName = regexp.MustCompile(`^[A-Z_][A-Z\d_]*\b`)
)

// importAll puts the variables' values in place of their placeholders under n. It works on
// values that YAML has already parsed, so no variable can add a key or an item.
func (d document) importAll(n *yaml.Node, path string, env environment) (uses []use) {
	if _, done := d.imports.pieces[n]; !done {
		d.importInto(n, path, env)
	}
	for _, p := range d.imports.pieces[n] {
		if p.variable != "" {
			uses = append(uses, use{p, n, path, d.place(n)})
		}
	}
	for i, child := range n.Content {
		switch {
		case n.Kind != yaml.MappingNode, i%2 == 1 && n.Content[i-1].ShortTag() == "!!merge":
			uses = append(uses, d.importAll(child, path, env)...)
		case i%2 == 1:
			uses = append(uses, d.importAll(child, strings.TrimPrefix(path+"."+n.Content[i-1].Value, "."), env)...)
		}
	}
	return uses
}

// importInto fills in one value. A placeholder that stands alone without quotes may become a number or a boolean.
func (d document) importInto(n *yaml.Node, path string, env environment) {
	text, bare := barePlaceholder(n)
	if !bare {
		text = n.Value
	}
	var pieces []piece
	done := 0
	for _, at := range envPlaceholder.FindAllStringIndex(text, -1) {
		if p, ours := d.lookUp(n, path, text[at[0]:at[1]], env); ours {
			pieces = append(pieces, piece{text: text[done:at[0]]}, p)
			done = at[1]
		}
	}
	if pieces == nil {
		return
	}
	pieces = slices.DeleteFunc(append(pieces, piece{text: text[done:]}), func(p piece) bool { return p == piece{} })
	d.imports.pieces[n] = pieces
	*n = yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Line: n.Line, Column: n.Column}
	for _, p := range pieces {
		n.Value += p.text
	}
	if value := gjson.Parse(n.Value); bare && gjson.Valid(n.Value) && (value.Type == gjson.Number || value.IsBool()) {
		n.Tag = ""
	}
}

// lookUp returns what a match of envPlaceholder stands for, unless it is text that stays as it is.
func (d document) lookUp(n *yaml.Node, path, match string, env environment) (p piece, ours bool) {
	name := strings.TrimPrefix(strings.Trim(match, "{}"), "env:")
	value, set := env[name]
	where := match + " in " + path
	switch {
	case strings.HasPrefix(match, "$"), !capitalName.MatchString(name) && !set:
		return piece{}, false
	case strings.HasPrefix(match, "{{"):
		return piece{text: match[1 : len(match)-1]}, true
	case capitalName.FindString(name) != name:
		d.failf(n, "%s must hold only a variable's name, in capitals, digits and _. To keep it as text, write {%s}", where, match)
	case !set:
		d.failf(n, "%s: the variable %s is not set. To keep the braces as text, write {%s}", where, name, match)
	case strings.TrimSpace(value) == "":
		d.failf(n, "%s: the variable %s is empty", where, name)
	case !utf8.ValidString(value):
		d.failf(n, "%s: the variable %s is not UTF-8 text", where, name)
	case strings.Contains(value, "{port}") && strings.HasPrefix(path, "configs."):
		d.failf(n, "%s: the variable %s holds {port}, which only the plan itself may use", where, name)
	}
	return piece{value, name}, true
}

// piecesOf returns the text of a single value, with what came from variables apart.
func (d document) piecesOf(n *yaml.Node, what string) []piece {
	if pieces := d.imports.pieces[n]; pieces != nil {
		return pieces
	}
	return []piece{{text: d.scalar(n, what)}}
}

var jsonText = regexp.MustCompile(`^\s*[\[{]\s*"`)

// settingText returns a value of v that is written as one text. If that is JSON, variables are escaped to stay inside its strings.
func (d document) settingText(n *yaml.Node, v variable, key string) (text string) {
	pieces := d.piecesOf(n, key)
	for _, p := range pieces {
		if p.variable != "" && v.is("json") && pieces[0].variable == "" && jsonText.MatchString(pieces[0].text) {
			quoted := jsonString(p.text)
			p.text = quoted[1 : len(quoted)-1]
		}
		text += p.text
	}
	return text
}

// checkUnsplit refuses a variable that is one part of the setting n, and would be read as several.
// One that is the whole setting is read as the setting's own variable is.
func (d document) checkUnsplit(n *yaml.Node, v variable, key string) {
	if len(d.imports.pieces[n]) == 1 {
		return
	}
	for _, part := range append([]*yaml.Node{n}, n.Content...) {
		for _, p := range d.imports.pieces[part] {
			if p.variable != "" && len(v.split(p.text)) > 1 {
				d.failf(part, "{env:%s} is one item of %s, but the variable holds several", p.variable, key)
			}
		}
	}
}
