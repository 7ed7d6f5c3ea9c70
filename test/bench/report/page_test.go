package report

import (
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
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
	require.NoError(t, Publish(docs, map[string]Part{"all": {Samples: onTarget()}}))
	assert.Empty(t, stale(t, docs))
	require.NoError(t, write(docs, resultsFile, `{"parts": {"all": {"outages": [{"setup": "pgkeel fast", "fault": "power-off", "seconds": 1}]}}}`))
	assert.Equal(t, []string{pageFile, chartFile}, stale(t, docs))
}

func TestAPartReplacesOnlyItsOwnSamples(t *testing.T) {
	docs := t.TempDir()
	kept, later := Part{Origin{Date: "earlier"}, onTarget()}, Part{Origin{Date: "later"}, Samples{Footprints: Footprints{{Role: "standby"}}}}
	require.NoError(t, Publish(docs, map[string]Part{"kept": kept, "replaced": kept}))
	require.NoError(t, Publish(docs, map[string]Part{"replaced": later}))
	got, err := load(docs)
	require.NoError(t, err)
	assert.Equal(t, map[string]Part{"kept": kept, "replaced": later}, got.Parts)
}

func TestPartsThatEndTogetherAreAllStored(t *testing.T) {
	const parts = 8
	docs := t.TempDir()
	var publishing sync.WaitGroup
	for i := range parts {
		publishing.Go(func() { assert.NoError(t, Publish(docs, map[string]Part{fmt.Sprint(i): {Samples: onTarget()}})) })
	}
	publishing.Wait()
	got, err := load(docs)
	require.NoError(t, err)
	assert.Len(t, got.Parts, parts)
	assert.Empty(t, stale(t, docs))
}

func page(t *testing.T, parts map[string]Part) string {
	t.Helper()
	files, err := Results{parts}.generated()
	require.NoError(t, err)
	assert.NotRegexp(t, `NaN|Inf\b|%!`, files[pageFile])
	return files[pageFile]
}

func TestThePageShowsWhatWasMeasured(t *testing.T) {
	s := onTarget()
	change(Default, PowerOff, 1, func(o *Outage) {
		o.Seconds, o.HeldAddress, o.Promotions, o.Errors, o.Lost, o.Idle, o.IdleKept = 7, true, 1, 5, 2, 4, 3
		o.Phases = []Phase{{"", 3}, {"", 1}, {"", 1}, {"", 2}}
	})(&s)
	s.Throughput.Rates = slices.Repeat([]Rate{
		{Path: ReadWrite, TPS: 600, CPU: map[Component]float64{Pgbouncer: 200, Primary: 500}}, {Path: Bare, TPS: 800, CPU: map[Component]float64{Primary: 550}},
	}, 2)
	s.Dumps = Dumps{Cores: 2, Empty: []Dump{{1, 1, 1, 0, 0}}, Runs: []Dump{{1, 9, 8, 2, 0}, {2, 6, 8, 2, 1}}}
	s.Checksums = Costs{
		{"insert", Unprotected, 1, 1e6}, {"insert", Unprotected, 4, 5e6}, {"insert", HintsLogged, 9, 2e6}, {"insert", Checksummed, 1.5, 3e6}, {"insert", Checksummed, 6, 5e6},
		{"first update", Unprotected, 2, 0}, {"first update", Unprotected, 2, 0}, {"first update", Checksummed, 2, 0}, {"first update", Checksummed, 2.1, 0},
	}
	text := page(t, map[string]Part{
		"all":  {Origin{Date: "2030-01-31", Version: "1.2.3", Command: "make bench", Failed: true}, s},
		"aged": {Origin: Origin{Caveat: "Another method."}},
	})
	for _, line := range []string{
		"| power-off | pgkeel default | 20 | 3.00 | 7.00 | 1 | 0 / 5 | 3 of 4 | 2 |",
		"| power-off | pgkeel fast | 15.0 |  |",
		"| power-off | pgkeel default | 7.00 / 7.00 | 3.00 / 3.00 |",
		"| power-off | pgkeel default | 1 of 20 | 3.00 / 3.00 | 1.00 / 1.00 | 1.00 / 1.00 | 2.00 / 2.00 |",
		"| pgkeel default | 2 s | 4 s |",
		"| pgkeel instant | 1 | 1 0 | 0 |",
		"| pgkeel `read_write` | 2 | 600 |  | 0.75 (0.75 to 0.75) |",
		"| **in all** |  | 700 |  | 550 | +150 (+150 to +150) |",
		"limited by the cores.** Of one job's 9.00 s, 1.00 s are serial, which allows 1.80 times",
		"10.00 s of CPU time, which on 2 cores allows 1.50 times",
		"| insert | 2 | 2.500 | 3.750 | +50 (+50 to +50) | 1.0 | 2.0 | 3.0 |",
		"| first update | 2 | 2.000 | 2.050 | +2 (-25 to +40), within the noise |",
		"| `all` | 2030-01-31 | 1.2.3 | `make bench` |",
		"**`all`: A check failed",
		"**`aged`: Another method.**",
	} {
		assert.Contains(t, text, line)
	}
}

func TestAPageWithoutSamplesSaysSo(t *testing.T) {
	assert.Contains(t, page(t, nil), "## What does the endpoint cost?\n\nNot measured.\n\n## ")
}

func TestTheBarsAreToScale(t *testing.T) {
	outages := Outages{
		{Setup: Default, Fault: PowerOff, Seconds: 4}, {Setup: Default, Fault: PowerOff, Seconds: 6}, {Setup: PatroniDefault, Fault: PowerOff, Seconds: 40},
	}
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
