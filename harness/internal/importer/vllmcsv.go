package importer

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/gofrs/flock"

	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/text/textfile"
)

// A Mode is one of vLLM's offline benchmarks.
type Mode string

// The modes, as users type them.
const (
	Latency    Mode = "latency"
	Throughput Mode = "throughput"
)

// Header returns the columns of the mode's CSV, which other tools depend on.
func (m Mode) Header() []string {
	if m == Latency {
		return []string{"model", "latency (ms)", "latency_per_tkn (ms)", "tp", "batch_size", "input_len", "output_len", "dtype"}
	}
	return []string{"model", "throughput_tot (tok/sec)", "throughput_gen (tok/sec)", "tp", "requests", "input_len", "output_len", "dtype"}
}

// An OfflineRun is what vLLM's offline results leave out: what was run. Its numbers are above 0.
type OfflineRun struct {
	Mode         Mode
	Model, DType string
	TP           int
	Requests     int // the batch size, or the number of prompts
	InputLen     int
	OutputLen    int
}

// VLLMRow returns the cells for the result at path, and warnings about the file.
func VLLMRow(path string, run OfflineRun) (row, warnings []string, err error) {
	f := openFile(path)
	results := f.findResults()
	if len(results) == 0 {
		f.fail(0, "holds no JSON object with avg_latency (latency), or with elapsed_time and tokens_per_second (throughput)")
		return nil, nil, f.err
	}
	o := results[0]
	if tool := recognise(o); tool != "vllm-"+string(run.Mode) {
		o.fail("this is a %s result, but --mode is %s", tool, run.Mode)
	}
	var figures [2]float64
	spell := pythonFloat
	if run.Mode == Latency {
		seconds := o.positive("avg_latency")
		figures = [2]float64{seconds * 1000, seconds / float64(run.OutputLen) * 1000}
	} else {
		figures = [2]float64{o.positive("tokens_per_second"), float64(run.Requests) * float64(run.OutputLen) / o.positive("elapsed_time")}
		spell = func(value float64) string { return strconv.FormatFloat(math.Trunc(value), 'f', 0, 64) }
		if n := o.number("num_requests"); !math.IsNaN(n) && n != float64(run.Requests) {
			f.warn(o.line, "num_requests is %v, but throughput_gen is worked out from --num-prompts %d", n, run.Requests)
		}
	}
	if math.IsInf(figures[0]+figures[1], 0) {
		o.fail("the figures are too large to be real")
	}
	if f.err != nil {
		return nil, nil, f.err
	}
	label := func(text string) string { return plain.CSV(plain.Line(text)) }
	return []string{
		label(run.Model), spell(figures[0]), spell(figures[1]), strconv.Itoa(run.TP),
		strconv.Itoa(run.Requests), strconv.Itoa(run.InputLen), strconv.Itoa(run.OutputLen), label(run.DType),
	}, f.warnings, nil
}

// pythonFloat spells a positive number as Python's repr does.
func pythonFloat(value float64) string {
	if value < 1e-4 || value >= 1e16 {
		return strconv.FormatFloat(value, 'e', -1, 64)
	}
	s := decimal(value)
	if !strings.Contains(s, ".") {
		s += ".0"
	}
	return s
}

// AppendRow adds a row to the CSV at path, after the mode's header if the file is new or empty.
// It holds a lock meanwhile, so processes can share one. After an error the contents are as before.
func AppendRow(path string, mode Mode, row []string) (err error) {
	locked := path
	if runtime.GOOS == "windows" { // where a lock bars every other handle, also the one opened below
		locked += ".lock"
	}
	lock := flock.New(locked, flock.SetFlag(os.O_RDWR|os.O_CREATE), flock.SetPermissions(0o666))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	// Bounded by the size, so that a pipe or a terminal is not waited on.
	old, err := io.ReadAll(io.LimitReader(f, info.Size()))
	if err != nil {
		return err
	}
	rows := [][]string{row}
	if content := bytes.TrimLeft(old, "\uFEFF \t\r\n"); len(content) == 0 {
		rows = [][]string{mode.Header(), row}
	} else if err := checkHeader(content, mode); err != nil {
		return textfile.Errorf(path, 0, "%w", err)
	} else if !bytes.HasSuffix(old, []byte("\n")) {
		rows = [][]string{nil, row} // ends the last line
	}
	w := csv.NewWriter(f)
	w.UseCRLF = true
	if err := w.WriteAll(rows); err != nil {
		return errors.Join(err, f.Truncate(info.Size())) // a full disk must not leave half a row
	}
	return nil
}

// checkHeader refuses a file in which the row would land under other columns, or in another encoding.
func checkHeader(content []byte, mode Mode) error {
	header, _ := csv.NewReader(bytes.NewReader(content)).Read() // an unreadable line is no header either
	same := func(got, want string) bool { return strings.EqualFold(strings.TrimSpace(got), want) }
	for _, other := range []Mode{Latency, Throughput} {
		if other != mode && slices.EqualFunc(header, other.Header(), same) {
			return fmt.Errorf("holds %s results, so a %s row does not fit: name another --output-csv", other, mode)
		}
	}
	if want := mode.Header(); !slices.EqualFunc(header, want, same) {
		return fmt.Errorf("does not start with the header %q in UTF-8: save it so, or name another --output-csv", strings.Join(want, ","))
	}
	return nil
}
