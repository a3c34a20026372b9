package recorded

import (
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/slobench/slobench/harness/internal/text/textfile"
)

// A tableFormat names the columns of a trace that is a table.
type tableFormat struct{ name, at, input, output string }

func tableFormats() []tableFormat {
	return []tableFormat{
		{Azure, "TIMESTAMP", "ContextTokens", "GeneratedTokens"},
		{BurstGPT, "Timestamp", "Request tokens", "Response tokens"},
		{Simulator, "arrived_at", "num_prefill_tokens", "num_decode_tokens"},
	}
}

func (f tableFormat) missing(header textfile.Header) []string {
	return slices.DeleteFunc([]string{f.at, f.input, f.output}, func(name string) bool { return header.Index(name) >= 0 })
}

// readTable adds the rows of a table and returns the name of its format.
func readTable(name string, text io.Reader, rows *rowPages) (string, error) {
	var format tableFormat
	// A header that lacks one column is taken too, so that the error can name it.
	table, err := textfile.NewTable(name, text, func(header textfile.Header) bool {
		format = slices.MinFunc(tableFormats(), func(a, b tableFormat) int { return len(a.missing(header)) - len(b.missing(header)) })
		return len(format.missing(header)) <= 1
	})
	if errors.Is(err, textfile.ErrNoHeader) {
		return "", unknownTrace(name)
	} else if err != nil {
		return "", err
	}
	if missing := format.missing(table.Header); len(missing) > 0 {
		return "", textfile.Errorf(name, table.Line(), "the header of this %s trace lacks the column %s", format.name, missing[0])
	}
	at, input, output := table.Column(format.at), table.Column(format.input), table.Column(format.output)
	limit := table.Column("slo_ttft_ms")
	for table.Next() {
		if table.IsTotals(at) {
			continue
		}
		row := Row{Line: int32(table.Line())}
		if format.name == Azure {
			row.At = sinceEpoch(table, at)
		} else {
			row.At = durationCell(table, at, time.Second)
		}
		row.Input, row.Output = table.Count(input), table.Count(output)
		if table.Text(limit) != "" {
			if row.TTFTLimit = durationCell(table, limit, time.Millisecond); row.TTFTLimit == 0 {
				table.Reject(limit, "is a limit that no request can meet: leave the cell empty for none")
			}
		}
		rows.add(row)
	}
	return format.name, table.Err()
}

func unknownTrace(name string) error {
	known := []string{"JSON lines with timestamp, input_length and output_length (" + Mooncake + ")"}
	for _, f := range tableFormats() {
		known = append(known, "the columns "+f.at+", "+f.input+" and "+f.output+" ("+f.name+")")
	}
	return textfile.Errorf(name, 0, "not a trace: expected %s", strings.Join(known, "; or "))
}

func sinceEpoch(table *textfile.Table, column int) time.Duration {
	moment := table.Time(column)
	if year := moment.Year(); year < 1970 || year > 2200 {
		table.Reject(column, "is not between 1970 and 2200")
		return 0
	}
	return time.Duration(moment.UnixNano())
}

func durationCell(table *textfile.Table, column int, unit time.Duration) time.Duration {
	d, ok := duration(table.Float(column), unit)
	if !ok {
		table.Reject(column, "is negative or too large")
	}
	return d
}
