package repmgr

import (
	"context"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/event"
	"pgkeel/agent/internal/model/spec"
)

// Events that repmgr has a name for keep it, so that `repmgr cluster event --event` finds them.
var eventNames = map[event.Kind]string{
	event.Failover: "standby_promote", event.Switchover: "standby_switchover", event.Rejoin: "node_rejoin",
}

// Record adds an event to what `repmgr cluster event` shows on that node, and on its standbys.
func Record(ctx context.Context, c spec.Config, node string, e event.Event) error {
	name, known := eventNames[e.Kind]
	if !known {
		name = "pgkeel_" + string(e.Kind)
	}
	ctx, cancel := context.WithTimeout(ctx, c.Timing().DeadConnection())
	defer cancel()
	return session.Node(c, node).Once(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, `
			INSERT INTO repmgr.events (node_id, event, event_timestamp, details)
			SELECT $1::int, $2::text, $3::timestamptz, $4::text
			EXCEPT SELECT node_id, event, event_timestamp, details FROM repmgr.events`,
			c.Node().ID, name, e.Time, e.Summary)
		return err
	})
}
