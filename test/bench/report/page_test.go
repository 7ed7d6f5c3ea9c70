package report

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// stale names the generated files that differ from what the stored results give.
func stale(t *testing.T, docs string) (names []string) {
	t.Helper()
	results, err := load(docs)
	require.NoError(t, err)
	files, err := results.generated()
	require.NoError(t, err)
	if _, err := os.Stat(filepath.Join(docs, resultsFile)); err != nil {
		clear(files)
	}
	for _, name := range []string{pageFile, chartFile} {
		// A file that is missing reads as empty, as does one that the results do not give.
		if content, _ := os.ReadFile(filepath.Join(docs, name)); string(content) != files[name] {
			names = append(names, name)
		}
	}
	return names
}

func TestTheCommittedPageAndChartFollowFromTheCommittedResults(t *testing.T) {
	assert.Empty(t, stale(t, "../../../docs"), "run `make bench ONLY=page`")
}

func TestOtherResultsMakeThePageAndTheChartStale(t *testing.T) {
	docs := t.TempDir()
	require.NoError(t, Publish(docs, onTarget(), Origin{}))
	assert.Empty(t, stale(t, docs))
	require.NoError(t, write(docs, resultsFile, `{"outages": {"samples": [{"setup": "pgkeel fast", "fault": "power-off", "seconds": 1}]}}`))
	assert.Equal(t, []string{pageFile, chartFile}, stale(t, docs))
}

func TestAPartReplacesOnlyItsOwnSection(t *testing.T) {
	docs := t.TempDir()
	require.NoError(t, Publish(docs, onTarget(), Origin{Date: "earlier"}))
	want, err := load(docs)
	require.NoError(t, err)

	samples := []Footprint{{"pg3", "standby", 5, 6}}
	require.NoError(t, Publish(docs, Results{Rest: &Rest{Samples: samples}}, Origin{Date: "later"}))
	got, err := load(docs)
	require.NoError(t, err)
	want.Rest = &Rest{Origin: Origin{Date: "later"}, Samples: samples}
	assert.Equal(t, want, got)
}

func TestThePageShowsWhatWasMeasured(t *testing.T) {
	r := onTarget()
	change(Default, PowerOff, 1, func(o *Outage) {
		o.Seconds, o.HeldAddress, o.Promotions, o.Lost = 7, true, 1, 2
		o.Phases = []Phase{{"detect", 3}, {"reach", 4}}
	})(r)
	change(Fast, Switchover, 2, func(o *Outage) { o.Errors = 5 })(r)
	r.Rest.Origin = Origin{Date: "2030-01-31", Version: "1.2.3", Command: "make bench ONLY=rest", Failed: true}
	r.Checksums = &Checksums{Samples: []Cost{
		{"insert", Unprotected, 1, 1e6}, {"insert", Unprotected, 3, 1e6}, {"insert", Checksummed, 2.2, 2e6},
		{"first update", Unprotected, 2, 1e6}, {"first update", HintsLogged, 9, 2e6}, {"first update", Checksummed, 3, 3e6},
	}}
	files, err := r.generated()
	require.NoError(t, err)
	for _, line := range []string{
		"| power-off | pgkeel default | 3 | 4.00 | 7.00 | 1 |  | 2 |",
		"| switchover | pgkeel fast | 3 | 1.00 | 1.00 | 0 | 10 | 0 |",
		"| power-off | pgkeel fast | 10.0 |  |",
		"| power-off | pgkeel default | 7.00 / 7.00 | 4.00 / 4.00 |",
		"| runs that could be split | 1 of 3 |\n| detect | 3.00 / 3.00 |\n| reach | 4.00 / 4.00 |",
		"| direct | 1 | 1350 | 1350 | 1350 | 1.50 | 10.00 / 10.00 |",
		"| insert | 2.000 | 2.200 | +10 %, within the noise | 1.0 |  | 2.0 |",
		"| first update | 2.000 | 3.000 | +50 % | 1.0 | 2.0 | 3.0 |",
		"Measured on 2030-01-31 with pgkeel 1.2.3 by `make bench ONLY=rest`",
		"samples may be missing",
	} {
		assert.Contains(t, files[pageFile], line)
	}
	assert.NotContains(t, files[pageFile], "NaN")
}

func TestTheBarsAreToScale(t *testing.T) {
	outages := Outages{Samples: []Outage{
		{Setup: Default, Fault: PowerOff, Seconds: 4}, {Setup: Default, Fault: PowerOff, Seconds: 6}, {Setup: PatroniDefault, Fault: PowerOff, Seconds: 40},
	}}
	var chart struct {
		Rectangles []struct {
			Width string `xml:"width,attr"`
		} `xml:"rect"`
		Texts []string `xml:"text"`
	}
	require.NoError(t, xml.Unmarshal([]byte(outages.chart()), &chart))
	require.Len(t, chart.Rectangles, 3, "the background and two bars")
	assert.Equal(t, []string{"60.0", "480.0"}, []string{chart.Rectangles[1].Width, chart.Rectangles[2].Width})
	assert.Contains(t, chart.Texts, "5.00 / 6.00")
}
