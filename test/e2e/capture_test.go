package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
)

// createSlot does not ask for one that fails over: few consumers can.
func (c lab) createSlot(t *testing.T, name string) {
	t.Helper()
	c.WaitHealthy(t)
	c.inApp(t, "CREATE TABLE IF NOT EXISTS changes (note text)")
	dial(t, c.URIAs(t, "cdc", "app", "direct")).do("SELECT pg_create_logical_replication_slot('" + name + "', 'test_decoding')")
	t.Cleanup(func() {
		// One that goes before a new primary has listed it counts as lost.
		c.awaitAnswer(t, c.Status(t).Primary, "\\connect repmgr\nSELECT count(*) FROM pgkeel.slots WHERE name = '"+name+"' AND timeline <> pgkeel.timeline() AND lost IS NULL", "0")
		cluster.Eventually(t, "the slot is dropped", func() error {
			_, err := c.SSH(c.Status(t).Primary, "sudo -iu postgres psql -v ON_ERROR_STOP=1", "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = '"+name+"'")
			return err
		})
	})
}

// consume runs pg_recvlogical, which reconnects by itself, and returns the check for a change to have arrived.
func consume(t *testing.T, uri, slot string, options ...string) func(note string) error {
	t.Helper()
	file := filepath.Join(t.TempDir(), "changes")
	programs, err := filepath.Glob("/usr/lib/postgresql/*/bin/pg_recvlogical")
	require.NoError(t, err)
	require.NotEmpty(t, programs)
	consumer := exec.CommandContext(t.Context(), programs[0], append(options, "--dbname", uri, "--slot", slot, "--start", "--file", file)...)
	consumer.Stderr = t.Output()
	require.NoError(t, consumer.Start())
	t.Cleanup(func() { _ = consumer.Wait() }) // the test's end has killed it
	return func(note string) error {
		if seen, _ := os.ReadFile(file); !strings.Contains(string(seen), "'"+note+"'") { // there is no file before the first change
			return errors.New("it has not arrived")
		}
		return nil
	}
}

func (c lab) aConsumerBlocksNoSwitchover(t *testing.T) {
	consumers := map[string]func(string) error{}
	for _, endpoint := range []string{"direct", "read_write"} {
		c.createSlot(t, endpoint)
		// It never confirms anything, as one whose sink is down.
		consumers[endpoint] = consume(t, c.URIAs(t, "cdc", "app", endpoint), endpoint, "--fsync-interval=0")
	}
	for round := range 3 {
		if round > 0 {
			c.switchOver(t)
		}
		note := fmt.Sprint("round ", round)
		c.inApp(t, "INSERT INTO changes VALUES ('"+note+"')")
		for endpoint, arrived := range consumers {
			cluster.Eventually(t, note+" arrives through "+endpoint, func() error { return arrived(note) })
		}
	}
	assert.Contains(t, c.agentLog(t, c.Status(t).Primary), "switchover")
	assert.NotContains(t, c.agentLog(t, c.Status(t).Primary), "becomes an immediate one")
}

func (c lab) anIdleSlotOutlivesChangesOfRole(t *testing.T) {
	c.createSlot(t, "idle")
	write := func(note string) { c.inApp(t, "INSERT INTO changes VALUES ('"+note+"')") }
	write("first")
	c.switchOver(t)
	write("second")
	c.switchOver(t)
	write("third")
	for _, note := range []string{"fourth", "fifth"} {
		before := c.WaitHealthy(t)
		c.awaitAnswer(t, before.Sync[0], "SELECT count(*) FROM pg_replication_slots WHERE slot_name = 'idle' AND synced AND NOT temporary", "1")
		powerOn := c.powerOff(t, before.Primary)
		c.awaitSuccessor(t, before.Primary)
		powerOn()
		write(note)
	}
	assert.Equal(t, "first second third fourth fifth", dial(t, c.URIAs(t, "cdc", "app", "direct")).do(
		`SELECT string_agg(split_part(data, '''', 2), ' ') FROM pg_logical_slot_get_changes('idle', NULL, NULL) WHERE data LIKE 'table public.changes%'`))
}

func (c lab) aConsumerWaitsForTheStandby(t *testing.T) {
	c.createSlot(t, "careful")
	arrived := consume(t, c.URIAs(t, "cdc", "app", "direct"), "careful")
	c.inApp(t, "INSERT INTO changes VALUES ('safe')")
	cluster.Eventually(t, "the consumer reads", func() error { return arrived("safe") })

	before := c.WaitHealthy(t)
	release := c.holdCommits(t, before)
	c.SQL(t, before.Primary, "\\connect app\nSET synchronous_commit = local; INSERT INTO changes VALUES ('on one disk')")
	c.awaitAnswer(t, before.Primary, "SELECT wait_event FROM pg_stat_activity WHERE usename = 'cdc' AND backend_type = 'walsender'", "WaitForStandbyConfirmation")
	require.Error(t, arrived("on one disk"))
	release()
	cluster.Eventually(t, "it arrives once the standby has it", func() error { return arrived("on one disk") })
}

// On a busy server transactions overlap, so that no standby could start to decode from the WAL alone.
func (c lab) aBusyServersSlotIsCopied(t *testing.T) {
	before := c.WaitHealthy(t)
	step(t, "the standby can make no copy for now, as if it were being rebuilt")
	c.SQL(t, before.Sync[0], "SELECT pg_create_physical_replication_slot('busy')")
	c.createSlot(t, "busy")
	cdc := dial(t, c.URIAs(t, "cdc", "app", "direct"))
	writers := []client{dial(t, c.URI(t, "app", "direct")), dial(t, c.URI(t, "app", "direct"))}
	const position, changes = "SELECT restart_lsn FROM pg_replication_slots WHERE slot_name = 'busy'",
		`SELECT string_agg(split_part(data, '''', 2), ' ') FILTER (WHERE data LIKE 'table public.changes%') FROM pg_logical_slot_get_changes('busy', NULL, NULL)`
	first := cdc.do(position)
	writers[1].do("BEGIN")
	for turn := range 6 {
		writers[turn%2].do(fmt.Sprintf("BEGIN; INSERT INTO changes VALUES ('turn-%d')", turn))
		writers[1-turn%2].do("COMMIT")
		c.SQL(t, before.Primary, "CHECKPOINT")
		cdc.do(changes)
	}
	require.NotEqual(t, first, cdc.do(position))
	writers[1].do("COMMIT")

	c.SQL(t, before.Sync[0], "SELECT pg_drop_replication_slot('busy')")
	c.awaitAnswer(t, before.Sync[0], "SELECT count(*) FROM pg_replication_slots WHERE slot_name = 'busy' AND synced AND NOT temporary", "1")
	c.switchOver(t)
	assert.Equal(t, "turn-5", dial(t, c.URIAs(t, "cdc", "app", "direct")).do(changes))
}

func (c lab) aLostSlotIsToldOf(t *testing.T) {
	before := c.WaitHealthy(t)
	standby := before.Sync[0]
	step(t, "a slot of the standby's own has the name, so that it can make no copy")
	c.SQL(t, standby, "SELECT pg_create_physical_replication_slot('doomed')")
	c.createSlot(t, "doomed")
	c.WaitFor(t, "the risk is told of", func(s cluster.Status) bool { return alerts(s, "slot_at_risk") })
	assert.Contains(t, c.Run(t, "witness", "sudo pgkeel switchover 2>&1"), `no copy of the replication slots ["doomed"]`)
	c.WaitFor(t, "the loss is told of", func(s cluster.Status) bool { return alerts(s, "slot_lost") })
	c.SQL(t, standby, "SELECT pg_drop_replication_slot('doomed')")
	c.createSlot(t, "doomed")
	c.WaitFor(t, "a new slot ends the alert", func(s cluster.Status) bool { return !alerts(s, "slot_lost") })
}
