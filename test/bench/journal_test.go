package bench

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"pgkeel/test/bench/report"
)

// entry is a sentence of an agent. Containers share the machine's clock, so its time compares with the client's.
type entry struct {
	at       time.Time
	sentence string
}

// journal returns what the nodes' agents have said, in order.
func (s subject) journal(t *testing.T, since time.Time, nodes ...string) []entry {
	t.Helper()
	command := fmt.Sprintf("sudo journalctl --quiet --unit pgkeel --output short-unix --since @%.3f", float64(since.UnixMilli())/1000)
	return parseJournal(t, strings.Join(s.onEach(t, nodes, command), "\n"))
}

func parseJournal(t *testing.T, text string) (entries []entry) {
	t.Helper()
	for _, match := range regexp.MustCompile(`(?m)^(\d+)\.(\d{6}) \S+ pgkeel\[\d+\]: (.*)$`).FindAllStringSubmatch(text, -1) {
		entries = append(entries, entry{time.UnixMicro(int64(number(t, match[1]+match[2]))), match[3]})
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return a.at.Compare(b.at) })
	return entries
}

// A milestone ends a phase.
type milestone struct{ phase, words string }

func milestones(fault report.Fault) []milestone {
	first := "detect the loss"
	if fault == report.Switchover {
		first = "hold the clients, stop the primary"
	}
	return []milestone{{first, "fencing this node"}, {"fence", "every member is fenced"}, {"record and promote", "promote: done"}}
}

// phases splits a gap between two acknowledgements at the milestones. It returns nothing if one is not in the gap.
func phases(fault report.Fault, journal []entry, began time.Time, gap time.Duration) (split []report.Phase) {
	// The agent learns that the promotion is done by polling, so a client may be a little ahead of it.
	const lag = 200 * time.Millisecond
	ended := began.Add(gap)
	for _, milestone := range milestones(fault) {
		i := slices.IndexFunc(journal, func(e entry) bool { return !e.at.Before(began) && strings.Contains(e.sentence, milestone.words) })
		if i < 0 || journal[i].at.After(ended.Add(lag)) {
			return nil
		}
		reached := slices.MinFunc([]time.Time{journal[i].at, ended}, time.Time.Compare)
		split = append(split, report.Phase{Name: milestone.phase, Seconds: rounded(reached.Sub(began).Seconds())})
		began = reached
	}
	return append(split, report.Phase{Name: "reach the new primary", Seconds: rounded(ended.Sub(began).Seconds())})
}

func TestAGapIsSplitAtTheAgentsSentences(t *testing.T) {
	journal := parseJournal(t, `
1003.500000 pg2 pgkeel[7]: promote: done in 90ms
0990.000000 pg1 pgkeel[7]: pg2 is down: fencing this node for a failover
1002.000000 pg2 systemd[1]: fencing this node
1003.000000 pg2 pgkeel[7]: pg1 is down: fencing this node for a failover
1003.100000 pg2 pgkeel[7]: every member is fenced, and none is further than this node: taking over from pg1
`)
	began := time.Unix(1000, 0)
	assert.Equal(t, []report.Phase{
		{Name: "detect the loss", Seconds: 3}, {Name: "fence", Seconds: 0.1},
		{Name: "record and promote", Seconds: 0.4}, {Name: "reach the new primary", Seconds: 0.5},
	}, phases(report.PowerOff, journal, began, 4*time.Second))
	assert.Nil(t, phases(report.PowerOff, journal, began, time.Second), "a gap that is not the failover's")
	assert.Nil(t, phases(report.PowerOff, journal[:3], began, 4*time.Second), "a journal without the promotion")
}
