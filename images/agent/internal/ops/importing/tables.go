package importing

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"
)

// The queries of this package also run on PostgreSQL 10.

type table struct{ Schema, Name string }

func (t table) String() string { return t.Schema + "." + t.Name }

// quoted is not left to a server, since the keywords differ from version to version.
func (t table) quoted() string { return pgx.Identifier{t.Schema, t.Name}.Sanitize() }

func names[V any](tables map[table]V) (all []string) {
	for t := range maps.Keys(tables) {
		all = append(all, t.String())
	}
	slices.Sort(all)
	return all
}

// usersOwn is true of an object in the schema n that belongs neither to PostgreSQL, nor to an extension, nor to the import.
func usersOwn(catalog, oid string) string {
	return fmt.Sprintf(`n.nspname !~ '^pg_' AND n.nspname NOT IN ('information_schema', 'pgkeel_import')
		AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = '%s'::regclass AND objid = %s AND deptype = 'e')`, catalog, oid)
}

// relations is the rest of a query for the user's own, as c, with their schemas, as n.
func relations(condition string) string {
	return `FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE ` + usersOwn("pg_class", "c.oid") + ` AND ` + condition
}

func (s side) relationNames(ctx context.Context, condition string) ([]string, error) {
	return texts(ctx, s, `SELECT nspname || '.' || relname `+relations(condition)+` ORDER BY 1`)
}

// traits are what matters of a table to logical replication.
type traits struct {
	// Keyed is set if it has a replica identity. Without one, a publication of its updates would make them fail.
	Keyed bool
	// FullIdentity is set if that is the whole row.
	FullIdentity bool
	// Signature changes when the table may have changed in a way that was not published, as by a new column with a default.
	Signature string
}

// withoutEquality matches the types by which a subscription cannot compare two rows.
const withoutEquality = `'^_?(json|jsonpath|xml|point|line|lseg|box|path|polygon|circle)$'`

// tables returns those that can be published.
func (s side) tables(ctx context.Context) (map[table]traits, error) {
	// A generated column is not sent, so it identifies no row.
	generated, storage := "false", "c.oid"
	if s.major() >= 12 {
		generated = "attgenerated <> ''"
	}
	if s.major() == 10 {
		storage = "relfilenode" // it publishes no TRUNCATE
	}
	type row struct {
		Schema, Name        string
		Keyed, FullIdentity bool
		Storage             string
	}
	rows, err := structs[row](ctx, s, fmt.Sprintf(`
		SELECT nspname::text, relname::text,
			relreplident = 'f' AND NOT (%[1]t AND EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND %[2]s))
				AND (EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary AND indimmediate)
					OR NOT EXISTS (SELECT FROM pg_attribute JOIN pg_type t ON t.oid = atttypid WHERE attrelid = c.oid AND typname ~ %[4]s))
			OR EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisvalid AND indimmediate
				AND (relreplident = 'd' AND indisprimary OR relreplident = 'i' AND indisreplident)
				AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attnum = ANY (indkey) AND %[2]s)),
			relreplident = 'f',
			concat(%[3]s, ' ', (SELECT md5(string_agg(concat(attnum, ' ', atttypid, ' ', atttypmod), ',' ORDER BY attnum))
				FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped))
		`, s.major() >= 18, generated, storage, withoutEquality)+relations(`relkind = 'r' AND relpersistence = 'p'`))
	tables := map[table]traits{}
	for _, r := range rows {
		tables[table{r.Schema, r.Name}] = traits{r.Keyed, r.FullIdentity, fmt.Sprint(r.Storage, " ", r.Keyed)}
	}
	return tables, err
}

// shared returns this side's beacon, and those of its tables that the other side has too.
func (s side) shared(ctx context.Context, other side) (map[table]traits, error) {
	theirs, err := other.tables(ctx)
	if err != nil {
		return nil, err
	}
	tables, err := s.tables(ctx)
	maps.DeleteFunc(tables, func(t table, _ traits) bool { _, found := theirs[t]; return !found })
	tables[s.beacon] = traits{Keyed: true}
	return tables, err
}
