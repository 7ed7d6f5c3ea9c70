package postgres

import (
	"context"
	"os"
	"strings"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/model/spec"
)

const syncSlots = "sync_replication_slots"

// CopySlots says whether this server, as a standby, is to copy its primary's logical slots. It may be called from anywhere.
// That takes hot_standby_feedback, which a cluster without such slots need not pay for.
func (s *Server) CopySlots(wanted bool) { s.copySlots.Store(wanted) }

// wasCopyingSlots bridges a restart of the agent.
func wasCopyingSlots() bool {
	rendered, _ := os.ReadFile(configFile) // none after a boot
	return lineOf(string(rendered), syncSlots) == "'on'"
}

// awaitedSlots keeps logical decoding behind the synchronous standbys, of which the next primary is one.
func awaitedSlots(c spec.Config, required []string) string {
	var slots []string
	for _, name := range required {
		slots = append(slots, Slot(c.Nodes[name])) // report.Nobody gets one that never exists
	}
	return strings.Join(slots, ",")
}

// EndConsumers ends the connections for logical replication. A clean stop would wait for each to confirm all that it was sent.
func EndConsumers(ctx context.Context, conn *pgx.Conn) error {
	_, err := conn.Exec(ctx, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE backend_type = 'walsender' AND datid IS NOT NULL`)
	return err
}
