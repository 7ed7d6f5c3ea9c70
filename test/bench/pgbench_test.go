package bench

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
)

const tpsPattern = `tps = ([\d.]+)`

func (s subject) pgbench(t *testing.T, uri, options string) string {
	t.Helper()
	output, err := s.machines.Pgbench(uri, options)
	require.NoError(t, err, output)
	return output
}

// fill makes pgbench's tables anew. On a busy machine, a short detection time may interrupt it.
func (s subject) fill(t *testing.T, factor int) {
	t.Helper()
	cluster.Eventually(t, "pgbench has made its tables", func() error {
		output, err := s.machines.Pgbench(s.uri, fmt.Sprintf("--initialize --quiet --scale=%d", factor))
		if err != nil {
			t.Logf("pgbench gave up filling its tables: %s", output)
		}
		return err
	})
	s.settle(t)
}

// settle has the work done that a bulk load leaves behind.
func (s subject) settle(t *testing.T) {
	t.Helper()
	status := s.WaitHealthy(t)
	s.machines.SQL(t, status.Primary, "CHECKPOINT")
	if s.setup.IsPgkeel() {
		s.machines.Run(t, "witness", "sudo pgkeel backup --wal")
	}
	s.machines.SQL(t, status.Sync[0], "CHECKPOINT")
}
