package e2e

import (
	"errors"
	"net/http"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
)

// So many clients all come to one of two processes once in half a million times.
const enoughForBoth = 20

func (c lab) bothProcessesTakeClients(t *testing.T) {
	c.WaitHealthy(t)
	for range enoughForBoth {
		dial(t, c.throughWitness(t)).do("SELECT")
	}
	status, page, err := c.request(t, http.MethodGet, c.monitor("witness")+"/metrics/pgbouncer_read_write")
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, status, "%s", page)
	active := regexp.MustCompile(`pgbouncer_pools_client_active_connections\{database="app",process="(\d)",user="app"\} [1-9]`)
	var processes []string
	for _, match := range active.FindAllSubmatch(page, -1) {
		processes = append(processes, string(match[1]))
	}
	assert.Equal(t, []string{"1", "2"}, processes, "%s", page)
}

// A cancel request is a connection of its own, which comes to the other process every other time.
func (c lab) aCancelFindsItsProcess(t *testing.T) {
	c.WaitHealthy(t)
	c.cancelsWork(t, c.throughWitness(t))
}

func (c lab) cancelsWork(t *testing.T, uri string) {
	sleeper := dial(t, uri)
	server := sleeper.do(whoServes)
	for range enoughForBoth {
		ended := make(chan error, 1)
		go func() {
			_, err := sleeper.try("SELECT pg_sleep(30)")
			ended <- err
		}()
		cluster.Eventually(t, "the query runs", func() error {
			if c.SQL(t, server, "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'") == "0" {
				return errors.New("no session sleeps")
			}
			return nil
		})
		require.NoError(t, sleeper.CancelRequest(t.Context()))
		require.ErrorContains(t, <-ended, "canceling statement due to user request")
	}
}

func (c lab) bothProcessesHoldTheirClients(t *testing.T) {
	c.WaitHealthy(t)
	writers := make([]steady, enoughForBoth)
	for i := range writers {
		writers[i] = c.writeSteadily(t)
	}
	c.switchOver(t)
	for _, writer := range writers {
		writer.longestPause(t)
	}
}

func (c lab) theSecondProcessIsRevived(t *testing.T) {
	const unit = "pgkeel-pgbouncer@read_write_2"
	c.WaitHealthy(t)
	frozen := c.awaitRunning(t, "witness", unit)[0]
	c.Run(t, "witness", "sudo kill -STOP "+frozen)
	cluster.Eventually(t, "another process has taken its place", func() error {
		if c.awaitRunning(t, "witness", unit)[0] == frozen {
			return errors.New("it is still there")
		}
		return nil
	})
	c.bothProcessesTakeClients(t)
}
