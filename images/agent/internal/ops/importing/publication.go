package importing

import (
	"context"
	"maps"
	"time"
)

// Each side has two publications. They name their tables, which takes no superuser, and leaves a new table's writes alone.
const (
	allChanges  = "pgkeel_import"
	insertsOnly = "pgkeel_import_inserts"

	publications = allChanges + "," + insertsOnly
)

func (t traits) publication() string {
	if t.Keyed {
		return allChanges
	}
	return insertsOnly
}

// publicationSchema has to run before the slot is made.
func (s side) publicationSchema() []string {
	return []string{`CREATE PUBLICATION ` + allChanges, `CREATE PUBLICATION ` + insertsOnly + ` WITH ` + s.insertsOnlyOptions()}
}

func (s side) insertsOnlyOptions() string {
	if s.major() == 10 {
		return `(publish = 'insert')`
	}
	return `(publish = 'insert, truncate')`
}

// published returns the publication of each table.
func (s side) published(ctx context.Context) (map[table]string, error) {
	rows, err := structs[struct{ Schema, Name, Publication string }](ctx, s, `
		SELECT nspname::text, relname::text, pubname::text FROM pg_publication p JOIN pg_publication_rel ON prpubid = p.oid
		JOIN pg_class c ON c.oid = prrelid JOIN pg_namespace n ON n.oid = relnamespace WHERE pubname IN ($1, $2)`, allChanges, insertsOnly)
	published := map[table]string{}
	for _, row := range rows {
		published[table{row.Schema, row.Name}] = row.Publication
	}
	return published, err
}

// publish leaves exactly these tables in the publications. Its locks hold up no writer.
func (s side) publish(ctx context.Context, tables map[table]traits) error {
	published, err := s.published(ctx)
	if err != nil {
		return err
	}
	var statements []string
	for t, publication := range published {
		if wanted, found := tables[t]; !found || wanted.publication() != publication {
			statements = append(statements, "ALTER PUBLICATION "+publication+" DROP TABLE ONLY "+t.quoted())
		}
	}
	for t, wanted := range tables {
		if published[t] != wanted.publication() {
			statements = append(statements, "ALTER PUBLICATION "+wanted.publication()+" ADD TABLE ONLY "+t.quoted())
		}
	}
	for _, statement := range statements {
		if err := s.run(ctx, `SET LOCAL lock_timeout = '5s'`, statement); err != nil {
			return err
		}
	}
	return nil
}

// settlePublications comes between adding a table and copying it. Before the minor releases of May 2025, a transaction
// that has written to it earlier makes the WAL sender take it for unpublished, until a publication is next altered.
func (s side) settlePublications(ctx context.Context) error {
	if err := s.awaitWriters(ctx, `c.oid IN (SELECT prrelid FROM pg_publication_rel)`, time.Minute); err != nil {
		return err
	}
	return s.run(ctx, `ALTER PUBLICATION `+insertsOnly+` SET `+s.insertsOnlyOptions())
}

// spareKeyless lets a table that has lost its replica identity take updates again.
func (s side) spareKeyless(ctx context.Context) error {
	published, err := s.published(ctx)
	if err != nil {
		return err
	}
	tables, err := s.tables(ctx)
	for t, has := range tables {
		if err == nil && !has.Keyed && published[t] == allChanges {
			err = s.run(ctx, `SET LOCAL lock_timeout = '5s'`, "ALTER PUBLICATION "+allChanges+" DROP TABLE ONLY "+t.quoted())
		}
	}
	return err
}

// stillPublished returns those of the tables that are in the publication which fits them.
func (s side) stillPublished(ctx context.Context, tables map[table]traits) (map[table]traits, error) {
	published, err := s.published(ctx)
	tables = maps.Clone(tables)
	maps.DeleteFunc(tables, func(t table, has traits) bool { return published[t] != has.publication() })
	return tables, err
}

func (s side) dropPublications(ctx context.Context) error {
	return s.run(ctx, `DROP PUBLICATION IF EXISTS `+publications)
}
