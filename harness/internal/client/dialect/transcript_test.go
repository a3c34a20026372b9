package dialect

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"text/template"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/slobench/slobench/harness/internal/traffic/apis"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// A transcript is what a server that cannot run here does on one route. The README in their folder describes the files.
type transcript struct {
	Parts   map[string]string // templates by name
	Answers map[string]string // templates by method and path
	Honours []string          // the fields that force a length here
	Adds    int               // tokens, to each prompt
	Server  values            // of every case
	Cases   map[string]transcriptCase
}

type transcriptCase struct {
	Options              Options
	Thinks               int // tokens, before the model answers
	Tools                bool
	Server, Sent, Record values
}

// values are what some JSON must hold, by path. Nil stands for null and for what is left out.
type values map[string]any

// Every case asks for these lengths, and the first tokens of its prompt are cached.
const transcriptInput, transcriptCached, transcriptOutput, transcriptBatch = 256, 64, 400, 3

func TestTranscripts(t *testing.T) {
	for _, file := range transcriptFiles(t) {
		var tr transcript
		for _, name := range []string{filepath.Join(filepath.Dir(file), "server.yaml"), file} {
			data, err := os.ReadFile(name)
			require.NoError(t, err)
			decoder := yaml.NewDecoder(bytes.NewReader(data))
			decoder.KnownFields(true)
			require.NoError(t, decoder.Decode(&tr), name)
		}
		require.NotEmpty(t, tr.Cases, file)
		folder, api := transcriptName(file)
		for name, tc := range tr.Cases {
			t.Run(folder+"/"+api+"/"+name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) { tr.run(t, tc, api) })
			})
		}
	}
}

func TestTheManualListsEveryTranscript(t *testing.T) {
	manual, err := os.ReadFile("../../../../docs/servers.md")
	require.NoError(t, err)
	for _, file := range transcriptFiles(t) {
		folder, api := transcriptName(file)
		listed := slices.ContainsFunc(strings.Split(string(manual), "\n"), func(row string) bool {
			return strings.HasPrefix(row, "|") && strings.Contains(row, "`"+folder+"`") && strings.Contains(row, api)
		})
		assert.True(t, listed, "the table of servers lacks a row with %s and %s", folder, api)
	}
}

func transcriptFiles(t *testing.T) []string {
	files, err := filepath.Glob("testdata/transcripts/*/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	return slices.DeleteFunc(files, func(file string) bool { return filepath.Base(file) == "server.yaml" })
}

func transcriptName(file string) (folder, api string) {
	return filepath.Base(filepath.Dir(file)), strings.TrimSuffix(filepath.Base(file), ".yaml")
}

func (tr transcript) run(t *testing.T, tc transcriptCase, api string) {
	templates := template.New("").Funcs(template.FuncMap{
		"add": func(a, b int) int { return a + b },
		"sub": func(a, b int) int { return a - b },
		"mod": func(a, b int) int { return a % b },
	})
	for _, texts := range []map[string]string{tr.Parts, tr.Answers} {
		for name, text := range texts {
			_, err := templates.New(name).Parse(text)
			require.NoError(t, err)
		}
	}
	var sent json.RawMessage
	c := open(t, served(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := templates.Lookup(r.Method + " " + r.URL.Path)
		if answer == nil {
			http.NotFound(w, r)
			return
		}
		sent, _ = io.ReadAll(r.Body)
		var text strings.Builder
		assert.NoError(t, answer.Execute(&text, tr.generate(r, gjson.ParseBytes(sent), tc.Thinks)))
		play(t, w, text.String())
	}), tc.Options))

	req := synthetic(1, transcriptInput, transcriptOutput)
	if !apis.Generates(api) {
		req = workload.Request{Messages: slices.Repeat(req.Messages, transcriptBatch)}
	}
	if tc.Tools {
		req.Body = object{"tools": []byte(`[{"type":"function","function":{"name":"weather","parameters":{"required":["city"]}}}]`)}
	}
	r := send(t, c, req)
	server := lo.Assign(values{"api": api}, tr.Server, tc.Server)
	require.Contains(t, tc.Record, "status")
	server.check(t, c.Server(), "the server")
	tc.Sent.check(t, sent, "what was sent")
	tc.Record.check(t, r, "the record "+r.Error)
}

func (v values) check(t *testing.T, of any, what string) {
	t.Helper()
	data := lo.Must(json.Marshal(of))
	got := lo.MapValues(v, func(want any, path string) any {
		field := gjson.GetBytes(data, path)
		// The last of a hundred tokens ends the reply, and has no text by which to time it.
		if tpot, ok := want.(int); ok && path == "tpot_ms" && math.Abs(field.Num/float64(tpot)-1) < 0.011 {
			return want
		}
		return field.Value()
	})
	if len(v) > 0 {
		assert.JSONEq(t, string(lo.Must(json.Marshal(v))), string(lo.Must(json.Marshal(got))), what)
	}
}

// A generation is a request and what the model makes of it. Templates put it into a server's words.
type generation struct {
	*http.Request
	Fields                           gjson.Result
	Inputs                           []int // the tokens of each text
	Input, Cached, Output, Reasoning int
	Tokens                           []generated
	Text, Finish                     string
}

type generated struct {
	N, At                           int    // from 1, and in ms
	Text, Finish                    string // a special token has no text, and only the last has a finish reason
	First, Last, Thinking, AfterEOS bool
}

func (g generation) Has(field string) bool   { return g.Fields.Get(field).Exists() }
func (g generation) Get(field string) string { return g.Fields.Get(field).String() }

// Unknown returns a field that is none of those listed.
func (g generation) Unknown(known string) string {
	for name := range g.Fields.Map() {
		if !slices.Contains(strings.Fields(known), name) {
			return name
		}
	}
	return ""
}

func (tr transcript) generate(r *http.Request, fields gjson.Result, thinks int) generation {
	g := generation{Request: r, Fields: fields, Finish: "length"}
	for _, text := range fields.Get("[[prompt],messages,input,documents,texts]|@flatten").Array() {
		words := len(strings.Fields(text.Str + text.Get("content").Str + " " + g.Get("query")))
		g.Inputs = append(g.Inputs, tr.Adds+words+int(text.Get("#").Int()))
		g.Input += g.Inputs[len(g.Inputs)-1]
	}
	if !strings.HasPrefix(r.Header.Get("X-Request-Id"), "probe-") {
		g.Cached = transcriptCached
	}
	honoured := func(field string) bool { return g.Has(field) && slices.Contains(tr.Honours, field) }
	limit := int(fields.Get("[max_completion_tokens,max_tokens,max_output_tokens].0").Int())
	eos := thinks + max(2, limit/4)
	if honoured(minTokens) {
		eos = max(eos, int(fields.Get(minTokens).Int())+1)
	}
	g.Output = limit
	if eos <= limit && !honoured(ignoreEOS) {
		g.Output, g.Finish = eos, "stop"
	}
	g.Reasoning = min(thinks, g.Output)
	for n := 1; n <= g.Output; n++ {
		token := generated{N: n, At: 80 + 20*n, First: n == 1, Last: n == g.Output, Thinking: n <= thinks, AfterEOS: n > eos}
		switch {
		case g.Has("tools") && n == thinks+1:
			token.Text = `{\"city\":\"`
		case g.Has("tools") && n == eos-1:
			token.Text = `\"}`
		case n < eos:
			token.Text = " word"
		}
		if token.Last {
			token.Finish = g.Finish
		}
		g.Tokens, g.Text = append(g.Tokens, token), g.Text+token.Text
	}
	return g
}

// play acts on the lines of an answer. An indented line continues the one before.
func play(t *testing.T, w http.ResponseWriter, answer string) {
	start := time.Now()
	for line := range strings.SplitSeq(strings.ReplaceAll(answer, "\n  ", ""), "\n") {
		first, rest, _ := strings.Cut(line, " ")
		argument, rest, _ := strings.Cut(rest, " ")
		number, err := strconv.Atoi(argument)
		switch first {
		case "":
		case "HEADER":
			w.Header().Set(argument, rest)
		case "HTTP":
			assert.NoError(t, err)
			w.WriteHeader(number)
			fmt.Fprint(w, rest)
			return
		case "AT":
			assert.NoError(t, err)
			time.Sleep(time.Until(start.Add(time.Duration(number) * ms)))
		case "event:":
			fmt.Fprint(w, line, "\n")
		default:
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, line, "\n\n")
			_ = http.NewResponseController(w).Flush() // the client may have gone
		}
	}
}
