package importing

import (
	"context"
	"maps"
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
	actions := "insert, truncate"
	if s.major() == 10 {
		actions = "insert"
	}
	return []string{`CREATE PUBLICATION ` + allChanges, `CREATE PUBLICATION ` + insertsOnly + ` WITH (publish = '` + actions + `')`}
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
