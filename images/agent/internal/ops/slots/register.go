package slots

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/model/alert"
	"pgkeel/agent/internal/observe/problems"
)

// register lists the primary's slots in a table, which unlike them always reaches the next primary. A slot that goes
// within a timeline was dropped. One that is listed for an earlier timeline, and is not there, was lost.
// Those with which a subscription copies a table come and go too fast to tell, and are left out.
func register(ctx context.Context, conn *pgx.Conn, node string) (alerts []alert.Alert, err error) {
	// The first moments of a new release's primary come before the table.
	var ready bool
	if err := conn.QueryRow(ctx, `SELECT to_regclass('pgkeel.slots') IS NOT NULL`).Scan(&ready); err != nil {
		return nil, err
	} else if !ready {
		return nil, problems.ErrNotYet
	}
	if _, err := conn.Exec(ctx, `
		MERGE INTO pgkeel.slots listed
		USING (SELECT slot_name::text AS name, database::text FROM pg_replication_slots
			WHERE slot_type = 'logical' AND NOT temporary AND slot_name !~ '^pg_\d+_sync_\d+_\d+$') slot
		ON slot.name = listed.name
		WHEN NOT MATCHED THEN INSERT VALUES (slot.name, slot.database, pgkeel.timeline())
		WHEN MATCHED AND (timeline <> pgkeel.timeline() OR lost IS NOT NULL) THEN UPDATE SET timeline = pgkeel.timeline(), lost = NULL
		WHEN NOT MATCHED BY SOURCE AND (timeline = pgkeel.timeline() OR lost < now() - interval '1 day') THEN DELETE
		WHEN NOT MATCHED BY SOURCE AND lost IS NULL THEN UPDATE SET lost = now()`); err != nil {
		return nil, err
	}
	rows, _ := conn.Query(ctx, `SELECT name, database FROM pgkeel.slots WHERE lost IS NOT NULL ORDER BY name`) // ForEachRow has the error
	var name, database string
	_, err = pgx.ForEachRow(rows, []any{&name, &database}, func() error {
		alerts = append(alerts, alert.Alert{
			Name:    alert.SlotLost,
			Summary: fmt.Sprintf("The replication slot %q, in database %q, is lost: %s had no copy of it when it became the primary.", name, database, node),
			Action:  "Create the slot again, and have its consumer start over from a new snapshot. Otherwise this alert ends after a day.",
		})
		return nil
	})
	return alerts, err
}
