// Package forwarding is how a cutover tells a cluster's poolers to hold their clients, and to pass them on to another cluster.
// It goes through two tables, since an admin's SQL session is all that the other cluster has. Clusters of different releases
// meet here, so the tables keep their columns.
package forwarding

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/spec"
)

const (
	// Database has the tables. Every role may connect to it.
	Database = "postgres"
	// HoldLimit ends the hold of a cutover that has died.
	HoldLimit = 20 * time.Second

	channel = "pgkeel_forwarding"
	// listener begins the application_name of each agent's session, and the node's name ends it.
	listener = "pgkeel forwarding "
)

// Destination is the other cluster's endpoint. All clusters have the same ports.
type Destination struct {
	Host string `json:"host"`
	CA   string `json:"ca"`
}

// Wanted reports whether a cluster can be a side of an import: a source takes an admin.
func Wanted(c spec.Spec) bool { return c.HasAdmin() || c.ImportFrom != nil }

// Schema returns the statements that make the tables. They can be repeated. A restored cluster has its source's rows, and must not obey them.
func Schema(c spec.Config, adminRole string) []string {
	id := session.Literal(c.Backup.ID)
	statements := []string{
		`CREATE SCHEMA IF NOT EXISTS pgkeel`,
		`CREATE TABLE IF NOT EXISTS pgkeel.forwarding (
			database name PRIMARY KEY CHECK (database !~ '[[:cntrl:]]'), cluster text NOT NULL, request text NOT NULL,
			host text NOT NULL CHECK (host ~ '^[A-Za-z0-9.:-]+$'), ca text NOT NULL,
			logins text[], hold_until timestamptz, forward boolean NOT NULL DEFAULT false)`,
		`ALTER TABLE pgkeel.forwarding ALTER cluster SET DEFAULT ` + id,
		`DELETE FROM pgkeel.forwarding WHERE cluster <> ` + id,
		`CREATE TABLE IF NOT EXISTS pgkeel.forwarders (node text PRIMARY KEY, requests text[] NOT NULL, problem text NOT NULL)`,
	}
	if c.HasAdmin() {
		statements = append(statements, `GRANT USAGE ON SCHEMA pgkeel TO `+adminRole, `GRANT SELECT, INSERT, UPDATE ON pgkeel.forwarding TO `+adminRole)
	}
	return statements
}

// Offered reports whether this session may send requests. A cluster of the first release takes none.
func Offered(ctx context.Context, conn *pgx.Conn) (offered bool, err error) {
	err = conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
		WHERE (nspname, relname) = ('pgkeel', 'forwarding') AND has_table_privilege(c.oid, 'UPDATE'))`).Scan(&offered)
	return offered, err
}
