package importing

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pglogrepl"

	"pgkeel/agent/internal/host/pace"
	"pgkeel/agent/internal/ops/importing/flowback"
)

// flowBack applies this cluster's changes to the source, for as long as that may lack some.
func (j *job) flowBack(ctx context.Context, l *link, working func()) error {
	for range pace.Every(ctx, every/2) {
		here, err := l.target.gate(ctx)
		if err == nil && (here == open || here == shut) {
			err = l.flowBack(ctx, working)
		}
		if err != nil {
			return err
		}
		working()
	}
	return nil
}

func (l *link) flowBack(ctx context.Context, working func()) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// The source's own search_path stays, since the operators of a key's type may be in any schema.
	destination, err := l.login.connect(ctx, l.database, map[string]string{})
	if err != nil {
		return err
	}
	defer destination.Close(ctx)
	if err := (side{Conn: destination, name: l.source.name}).suspendTriggers(ctx, forSession); err != nil {
		return err
	}
	origin, err := local(l.config, l.database).With("replication", "database").With("wal_sender_timeout", "1min").With("extra_float_digits", "3").Connect(ctx)
	if err != nil {
		return err
	}
	defer origin.Close(ctx)
	applied, err := l.appliedPosition(ctx)
	if err != nil {
		return err
	}

	err = flowback.Stream{
		Origin: origin.PgConn(), Slot: l.target.slot, Publications: publications, Start: applied, Destination: destination,
		Progress: `UPDATE pgkeel_import.gate SET applied = $2 WHERE applied = $1 AND state = 'drained'`,
		// It ends with the way back, so that the slot is free to be skipped.
		GoesOn: func(committed bool) bool {
			if committed {
				working()
			}
			here, err := l.target.gate(ctx)
			return err == nil && here != drained
		},
	}.Run(ctx)
	if err != nil {
		return fmt.Errorf("changes do not flow back to the source: %w", err)
	}
	return nil
}

const forSession, forTransaction = false, true

// suspendTriggers is for a session that repeats changes, whose triggers have fired already. A role that may not set this can have it as a default.
func (s side) suspendTriggers(ctx context.Context, scope bool) error {
	return s.run(ctx, fmt.Sprintf(`SELECT set_config('session_replication_role', 'replica', %t) WHERE current_setting('session_replication_role') <> 'replica'`, scope))
}

var errGap = errors.New("the source has lost changes that it had confirmed, as in a restore or an asynchronous failover, and they cannot be sent again")

// appliedPosition is how far the source has this cluster's changes. A slot that is further would start there, and say nothing.
func (l *link) appliedPosition(ctx context.Context) (pglogrepl.LSN, error) {
	confirmed, err := one[pglogrepl.LSN](ctx, l.target, `SELECT coalesce((SELECT confirmed_flush_lsn FROM pg_replication_slots WHERE slot_name = $1), '0/0')::text`, l.target.slot)
	if err != nil {
		return 0, err
	}
	applied, err := one[pglogrepl.LSN](ctx, l.source, `SELECT coalesce(applied, '0/0')::text FROM pgkeel_import.gate`)
	if err == nil && applied < confirmed {
		err = errGap
	}
	return applied, err
}
