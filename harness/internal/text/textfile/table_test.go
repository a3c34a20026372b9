package textfile

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/internal/messagetest"
)

// values reads the column "my_value" of a table that also has a column "x".
func values[T any](text string, cell func(*Table, int) T) ([]T, error) {
	table, err := NewTable("f", strings.NewReader(text), func(h Header) bool { return h.Index("my_value") >= 0 && h.Index("x") >= 0 })
	if err != nil {
		return nil, err
	}
	var all []T
	for column := table.Column("my_value"); table.Next(); {
		all = append(all, cell(table, column))
	}
	return all, table.Err()
}

func tableOf(delimiter string, cells ...string) string {
	text := "x" + delimiter + "my_value\n"
	for _, cell := range cells {
		text += "x" + delimiter + `"` + cell + "\"\n"
	}
	return text
}

func TestTableLayouts(t *testing.T) {
	for name, text := range map[string]string{
		"clean":              "x,my_value\na,1\nb,2\n",
		"semicolons":         "sep=;\nx;my_value\na;1\nb;2",
		"tabs, empty cells":  "x\ty\tmy_value\n\t\t1\nb\t\t2\n",
		"other case, order":  "My Value ,X\n1,a\n2,b\n",
		"title":              "Our \"best\" day, so far\n\nx,my_value\na,1\nb,2\n",
		"blank rows":         "x,my_value\n\na,1\n,\n  \nb,2\n,,,\n",
		"spaces and quotes":  "x, \"my_value\"\n\"a,\nb\", \"1\"\nb, 2 \n",
		"trailing delimiter": "x,my_value,\na,1,\nb,2\n",
		"joined files":       "x,my_value\na,1\nx,my_value\nb,2\n",
		"joined, with marks": "x,my_value\na,1\n\uFEFFx,my_value\nb,2\n",
		"fence":              "```csv\nx,my_value\na,1\nb,2\n```\n",
		"words of totals":    "x,my_value\nsum,1\nTotal,2\n",
	} {
		got, err := values(text, (*Table).Text)
		require.NoError(t, err, name)
		assert.Equal(t, []string{"1", "2"}, got, name)
	}
}

func TestTableErrors(t *testing.T) {
	for want, text := range map[string]string{
		"(no header) f:":                 "a,b\n1,2\n",
		"(named twice) f:1: … my_value":  "x,my_value,MyValue\n1,2,3\n",
		"(short row) f:4: … 1 … 2":       "title\nx,my_value\na,1\nb\n",
		"(long row) f:2: … 3":            "x,my_value\na,1,5\n",
		"(endless row) f:2: … 8 MiB":     "x,my_value\na,1\n" + strings.Repeat("b", 2*largestRow),
		"(open quote) f:2:":              "x,my_value\n\"a,1\nb,2\n",
		`(empty cell) f:2: … "my_value"`: "x,my_value\na,\n",
	} {
		_, err := values(text, (*Table).Float)
		messagetest.Assert(t, err, want)
	}
}

func TestFloat(t *testing.T) {
	for _, c := range []struct {
		name, text string
		want       []float64
		err        string
	}{
		{name: "points", text: tableOf(",", "1.250", "2e3", "-0.5"), want: []float64{1.25, 2000, -0.5}},
		{name: "semicolons imply decimal commas", text: tableOf(";", "1,250", "2"), want: []float64{1.25, 2}},
		{name: "a later value settles it", text: tableOf(";", "1.250", "0.125"), want: []float64{1.25, 0.125}},
		{name: "both marks", text: tableOf(";", "1.234,5", "1.234.567", "1\u00a0234,5"), want: []float64{1234.5, 1234567, 1234.5}},
		{name: "thousands commas", text: tableOf(",", "1,234.5", "1,234,567"), want: []float64{1234.5, 1234567}},
		{name: "point among semicolons", text: tableOf(";", "5", "1.250"), err: `f:3: … "1.250" … "my_value"`},
		{name: "comma among commas", text: tableOf(",", "1,250"), err: `f:2: … "1,250"`},
		{name: "contradicted later", text: tableOf(";", "1,250", "0.5"), err: `f:2: … "1,250"`},
		{name: "bad groups", text: tableOf(",", "1,23.5"), err: `"1,23.5"`},
		{name: "NaN", text: tableOf(",", "NaN"), err: `"NaN"`},
		{name: "infinity", text: tableOf(",", "inf"), err: `"inf"`},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, err := values(c.text, (*Table).Float)
			if c.err != "" {
				messagetest.Assert(t, err, c.err)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, c.want, got)
		})
	}
}

func TestCount(t *testing.T) {
	got, err := values(tableOf(",", "4000", "4000.0", "4,000", "4 000", "4E+03", "４０００"), (*Table).Count)
	require.NoError(t, err)
	assert.Equal(t, []int32{4000, 4000, 4000, 4000, 4000, 4000}, got)

	for _, cell := range []string{"-1", "1.5", "2147483648"} {
		_, err = values(tableOf(",", cell), (*Table).Count)
		assert.ErrorContains(t, err, NotACount, cell)
	}
	for _, cell := range []string{"4.000", "4,000"} {
		_, err = values(tableOf(";", cell), (*Table).Count)
		assert.ErrorContains(t, err, ambiguousMark, cell)
	}
}

func TestMoments(t *testing.T) {
	read := func(cells ...string) ([]time.Time, error) {
		var dates Moments
		return values(tableOf(",", cells...), func(table *Table, column int) time.Time {
			moment, err := dates.Parse(table.Text(column))
			if err != nil {
				table.Reject(column, err.Error())
			}
			return moment
		})
	}
	want := time.Date(2024, time.January, 31, 18, 17, 3, 979_960_100, time.UTC)
	for _, cell := range []string{
		"2024-01-31 18:17:03.9799601", "2024-01-31T18:17:03.9799601Z", "2024-01-31 20:17:03.9799601+02:00", "2024-01-31 18:17:03.9799601 UTC",
		"2024/01/31 18:17:03.9799601", "31.01.2024 18:17:03,9799601", "31/01/2024 18:17:03.9799601", "1/31/2024 6:17:03.9799601 PM",
		"31 Jan 2024 18:17:03.9799601", "Jan 31, 2024 18:17:03.9799601",
	} {
		got, err := read(cell)
		require.NoError(t, err, cell)
		assert.Equal(t, want, got[0].UTC(), cell)
	}

	got, err := read("1/31/2024 23:59:59", "2/1/2024 00:00:01")
	require.NoError(t, err)
	assert.Equal(t, 2*time.Second, got[1].Sub(got[0]), "the first row shows that the month comes first")

	for want, cells := range map[string][]string{
		`(ambiguous) f:2: … "01/02/2024 10:00:00" … "my_value"`:     {"01/02/2024 10:00:00"},
		`(ambiguous later) f:3: … "1/2/2024 00:00:00" … "my_value"`: {"1/1/2024 23:59:59", "1/2/2024 00:00:00"},
		"(one zone) f:3:":                       {"2024-01-31 10:00:00", "2024-01-31 10:00:00+02:00"},
		`(no seconds) f:2: … "1/31/2024 18:17"`: {"1/31/2024 18:17"},
	} {
		_, err := read(cells...)
		messagetest.Assert(t, err, want)
	}
}
