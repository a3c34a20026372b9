// Package page writes report.html: one file that needs no network and no JavaScript.
package page

import (
	"html/template"
	"io"

	"github.com/slobench/slobench/harness/internal/report"
)

// FileName is what a report is called in a run directory.
const FileName = "report.html"

// Write writes the report of the sources, overlaid if there are several.
func Write(w io.Writer, sources ...Source) error {
	var lines []string
	for _, s := range sources {
		if s.Run != nil {
			lines = append(lines, report.Outcome(s.Run)...)
		}
	}
	return template.Must(template.New("").Parse(`<!doctype html><meta charset="utf-8">{{range .}}<p>{{.}}</p>{{end}}`)).Execute(w, lines)
}
