package repmgr

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/service/postgres"
)

// Register enters this node in repmgr's metadata, unless its own server shows it there under the
// right primary and with today's connection string.
func Register(ctx context.Context, conn *pgx.Conn, c spec.Config, primary string) error {
	var registered, knowsPrimary bool
	err := conn.QueryRow(ctx, `
		SELECT EXISTS (SELECT FROM repmgr.nodes WHERE node_name = $1 AND conninfo = $2),
			EXISTS (SELECT FROM repmgr.nodes WHERE node_name = $3 AND type = 'primary' AND active)`,
		c.Self, postgres.Conninfo(c, c.Self), primary).Scan(&registered, &knowsPrimary)
	if err != nil {
		return err
	}
	switch {
	case c.Self == primary && !registered:
		return run(ctx, "primary", "register", "--force")
	case c.IsWitness() && (!registered || !knowsPrimary):
		// This also copies the primary's metadata, which does not reach the witness by replication.
		if err := AwaitPrimary(ctx, c, primary); err != nil {
			return err
		}
		return run(ctx, "witness", "register", "--force", "--dbname", postgres.Conninfo(c, primary))
	case !registered && knowsPrimary:
		return run(ctx, "standby", "register", "--force", "--upstream-node-id", fmt.Sprint(c.Nodes[primary].ID))
	default:
		return nil
	}
}

// Reconcile makes the primary's metadata agree with the record, and with the nodes that are up.
func Reconcile(ctx context.Context, conn *pgx.Conn, c spec.Config, active []string) error {
	_, err := conn.Exec(ctx, `
		WITH truth AS (
			SELECT node_id, node_name = ANY ($2::text[]) AS active, nullif($1::int, node_id) AS upstream,
				CASE WHEN node_id = $1 THEN 'primary' WHEN type = 'witness' THEN type ELSE 'standby' END AS type
			FROM repmgr.nodes)
		UPDATE repmgr.nodes node SET (type, upstream_node_id, active) = (truth.type, truth.upstream, truth.active)
		FROM truth
		WHERE node.node_id = truth.node_id
			AND (node.type, node.upstream_node_id, node.active) IS DISTINCT FROM (truth.type, truth.upstream, truth.active)`,
		c.Node().ID, active)
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, `DELETE FROM repmgr.nodes WHERE node_name <> ALL ($1::text[])`, c.Names())
	return err
}

// Agrees reports whether a node's copy of the metadata shows that primary, those nodes as active, and
// no node that has left.
func Agrees(ctx context.Context, conn *pgx.Conn, c spec.Config, primary string, active []string) (agrees bool, err error) {
	err = conn.QueryRow(ctx, `
		SELECT $2::text[] <@ ARRAY(SELECT node_name FROM repmgr.nodes WHERE active AND (type = 'primary') = (node_name = $1))
			AND $3::text[] @> ARRAY(SELECT node_name FROM repmgr.nodes)`, primary, active, c.Names()).Scan(&agrees)
	return agrees, err
}
