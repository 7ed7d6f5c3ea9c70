package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/host/conf"
	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/spec"
)

const defaultSlots = 10

// needs is what a server has to find room for when it starts. The empty one of a trial has none of it.
type needs struct {
	Slots, LogicalSlots, Origins, Prepared []string
}

// CheckNeeds refuses settings with which some data node could not start again. Every node asks all, so that
// the first to get the settings refuses them. One that does not answer is left out: the change may be its cure.
func CheckNeeds(ctx context.Context, current, next spec.Config) error {
	next.Self = next.DataNodes()[0]
	wanted := settings(next, report.State{})
	for _, node := range current.DataNodes() {
		if has, err := readNeeds(ctx, current, node); err == nil {
			if err := has.check(wanted, Major()); err != nil {
				return fmt.Errorf("PostgreSQL on %s could not start with these postgresql_settings: %w", node, err)
			}
			if err := has.checkReplicas(next, wanted); err != nil {
				return fmt.Errorf("read_replicas: PostgreSQL on %s %w", node, err)
			}
		}
	}
	return nil
}

func readNeeds(ctx context.Context, c spec.Config, node string) (n needs, err error) {
	ctx, cancel := context.WithTimeout(ctx, c.Timing().DeadConnection())
	defer cancel()
	err = session.Node(c, node).Once(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `
			SELECT ARRAY(SELECT slot_name::text FROM pg_replication_slots WHERE NOT temporary ORDER BY 1),
				ARRAY(SELECT slot_name::text FROM pg_replication_slots WHERE NOT temporary AND slot_type = 'logical' ORDER BY 1),
				ARRAY(SELECT external_id FROM pg_replication_origin_status WHERE external_id IS NOT NULL ORDER BY 1),
				ARRAY(SELECT gid FROM pg_prepared_xacts ORDER BY 1)`).Scan(&n.Slots, &n.LogicalSlots, &n.Origins, &n.Prepared)
	})
	return n, err
}

func (n needs) check(wanted conf.Settings, major int) error {
	var causes []error
	if len(n.LogicalSlots) > 0 && !strings.EqualFold(fmt.Sprint(wanted["wal_level"]), "logical") {
		causes = append(causes, fmt.Errorf("it has the logical replication slots %s. Keep wal_level = \"logical\", or drop them first", some(n.LogicalSlots)))
	}
	for _, limit := range []struct {
		setting   string
		otherwise int
		things    []string
		kind      string
		remedy    string
	}{
		{"max_replication_slots", defaultSlots, n.Slots, "replication slots", "drop some"},
		{OriginsSetting(major), defaultSlots, n.Origins, "replication origins", "drop some, or their subscriptions,"},
		{"max_prepared_transactions", 0, n.Prepared, "prepared transactions", "commit them or roll them back"},
	} {
		room, err := strconv.Atoi(fmt.Sprint(wanted[limit.setting]))
		if err != nil {
			room = limit.otherwise
		}
		if len(limit.things) > room {
			causes = append(causes, fmt.Errorf("it has the %s %s. Set %s to at least %d, or %s first",
				limit.kind, some(limit.things), limit.setting, len(limit.things), limit.remedy))
		}
	}
	return errors.Join(causes...)
}

// checkReplicas counts the slots that the server would have as primary.
func (n needs) checkReplicas(next spec.Config, wanted conf.Settings) error {
	users := slices.DeleteFunc(slices.Clone(n.Slots), func(name string) bool { return strings.HasPrefix(name, "repmgr_slot_") })
	room, err := strconv.Atoi(fmt.Sprint(wanted["max_replication_slots"]))
	if err != nil {
		room = defaultSlots
	}
	if needed := len(users) + len(next.Copies()) - 1; needed > room && len(next.Replicas()) > 0 {
		return fmt.Errorf("has the replication slots %s, and no room for one for each standby and read replica. Set max_replication_slots to at least %d, or drop some first", some(users), needed)
	}
	if lacking := len(n.LogicalSlots) - next.Consumers(); lacking > 0 && len(next.Replicas()) > 0 {
		return fmt.Errorf("has the logical replication slots %s, and the replicas would leave WAL senders for %d. Raise max_wal_senders by %d, or drop some first",
			some(n.LogicalSlots), next.Consumers(), lacking)
	}
	return nil
}

func some(names []string) string {
	const most = 12
	if len(names) > most {
		return fmt.Sprintf("%q and %d more", names[:most], len(names)-most)
	}
	return fmt.Sprintf("%q", names)
}
