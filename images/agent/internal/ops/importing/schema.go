package importing

import (
	"context"
	"errors"
	"log"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/host/program"
	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/ops/provision"
)

// The schema is restored in two parts. Before the rows come the tables, and the keys by which the subscription finds a row.
// After them come the other indexes, the foreign keys and the triggers, since those would slow the copy.

// archive is a file with pg_dump's schema.
type archive struct {
	path string
	// localDatabase is the argument of a tool that is to work on this cluster.
	localDatabase string
}

func (l *link) withArchive(work func(archive) error) error {
	dir, err := os.MkdirTemp("", "import")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	return work(archive{dir + "/schema", "--dbname=" + session.LocalConninfo(l.config, l.database)})
}

// entry matches a line of the archive's table of contents, and takes the catalog and the id that the object has on the source.
var entry = regexp.MustCompile(`(?m)^\d+; (\d+ \d+) .*$`)

// entries returns the lines of a section, apart by whether their object is among those.
func (a archive) entries(ctx context.Context, section string, objects []string) (among, others []string, err error) {
	contents, err := program.Run(ctx, "pg_restore", "--list", "--section", section, a.path)
	for _, line := range entry.FindAllStringSubmatch(contents, -1) {
		if slices.Contains(objects, line[1]) {
			among = append(among, line[0])
		} else {
			others = append(others, line[0])
		}
	}
	return among, others, err
}

func (a archive) list(entries []string) (argument string, err error) {
	return "--use-list=" + a.path + ".list", os.WriteFile(a.path+".list", []byte(strings.Join(entries, "\n")+"\n"), 0o600)
}

// keyObjects selects the indexes that are a replica identity or a primary key, and their constraints, as entry has them.
const keyObjects = `
	SELECT unnest(ARRAY['pg_class'::regclass::oid || ' ' || indexrelid, 'pg_constraint'::regclass::oid || ' ' || k.oid])
	FROM pg_index LEFT JOIN pg_constraint k ON conindid = indexrelid AND contype IN ('p', 'u') WHERE indisprimary OR indisreplident`

// createTables is one transaction, which also keeps the archive for whichever primary gets to the second part.
func (l *link) createTables(ctx context.Context) error {
	// Read first: a change that comes before the dump is then on both sides.
	objects, err := l.source.objects(ctx)
	if err != nil {
		return err
	}
	if err := l.createRoles(ctx); err != nil {
		return err
	}
	err = l.withArchive(func(a archive) error {
		script, later, err := l.dumpSchema(ctx, a)
		if err != nil {
			return err
		}
		content, err := os.ReadFile(a.path)
		if err == nil {
			_, err = l.target.Exec(ctx, `UPDATE pgkeel_import.copy SET archive = $1, later = $2, source_objects = $3`, content, later, objects)
		}
		if err != nil {
			return err
		}
		_, err = program.Run(ctx, "psql", "--no-psqlrc", "--quiet", "--output", os.DevNull, "--single-transaction", "--set", "ON_ERROR_STOP=1", a.localDatabase,
			"--command", l.dropDeclaredServers(), "--file", script, "--command", "SET client_encoding = 'UTF8'",
			"--command", runEach(l.handToOwner()), "--command", runEach(guardStatements), "--command", setStage(rows))
		return err
	})
	return err
}

// dumpSchema returns the path of a script with the first part, and the entries of the second.
func (l *link) dumpSchema(ctx context.Context, a archive) (script string, later []string, err error) {
	if _, err := program.Run(ctx, "pg_dump", "--schema-only", "--format=custom", "--file", a.path, "--exclude-schema", ownSchema,
		"--no-publications", "--no-subscriptions", "--lock-wait-timeout=10s", "--dbname="+l.login.conninfo(l.database)); err != nil {
		return "", nil, err
	}
	keys, err := texts(ctx, l.source, `SELECT key FROM (`+keyObjects+`) found (key) WHERE key IS NOT NULL`)
	if err != nil {
		return "", nil, err
	}
	// Those are there if the copy starts over after a cutover.
	guards, err := texts(ctx, l.source, `SELECT tableoid || ' ' || oid FROM pg_trigger WHERE tgname = 'pgkeel_import'
		UNION ALL SELECT tableoid || ' ' || oid FROM pg_event_trigger WHERE evtname = 'pgkeel_import'`)
	if err != nil {
		return "", nil, err
	}
	_, tables, tablesErr := a.entries(ctx, "pre-data", nil)
	first, _, keysErr := a.entries(ctx, "post-data", keys)
	_, later, laterErr := a.entries(ctx, "post-data", append(keys, guards...))
	list, listErr := a.list(append(tables, first...))
	if err := errors.Join(tablesErr, keysErr, laterErr, listErr); err != nil {
		return "", nil, err
	}
	statements, err := program.Run(ctx, "pg_restore", list, "--no-tablespaces", "--file=-", a.path)
	if err != nil {
		return "", nil, err
	}
	return a.path + ".sql", later, os.WriteFile(a.path+".sql", []byte(withoutColumnVersions(statements)), 0o600)
}

// columnVersion matches a statement that sets pg_attver, and takes the options around that.
var columnVersion = regexp.MustCompile(`(?m)^(ALTER (?:FOREIGN )?TABLE ONLY .* SET \()(.*, )?pg_attver=\d+(?:, )?(.*)\);$`)

// withoutColumnVersions is for a source with a newer minor release than this image. Since 17.12 a server keeps that
// option for itself, and an older pg_dump takes it for the user's.
func withoutColumnVersions(script string) string {
	return columnVersion.ReplaceAllStringFunc(script, func(statement string) string {
		parts := columnVersion.FindStringSubmatch(statement)
		if others := strings.TrimSuffix(parts[2]+parts[3], ", "); others != "" {
			return parts[1] + others + ");"
		}
		return ""
	})
}

// dropDeclaredServers makes way for the source's foreign servers of the same names. They are declared again afterwards.
func (l *link) dropDeclaredServers() string {
	statements := []string{"SET client_min_messages = warning"}
	for name, server := range l.config.Secrets.Given.ForeignServers {
		if server.Database == l.database {
			statements = append(statements, "DROP SERVER IF EXISTS "+pgx.Identifier{name}.Sanitize()+" CASCADE")
		}
	}
	return strings.Join(statements, "; ")
}

// handToOwner selects the statements that give the database's owner what belongs to postgres on the source. On RDS that
// is an ordinary login; here it is the superuser, and no function may run as that.
func (l *link) handToOwner() string {
	return `SELECT format('ALTER %s %s OWNER TO %I', replace(replace(type, 'partitioned ', ''), 'statistics object', 'statistics'), identity, ` +
		session.Literal(l.config.Databases[l.database].Owner) + `) FROM (
		SELECT c.tableoid, c.oid, relowner ` + relations(`relkind IN ('r', 'p', 'v', 'm', 'f', 'S')
			AND NOT (relkind = 'S' AND EXISTS (SELECT FROM pg_depend WHERE classid = c.tableoid AND objid = c.oid AND deptype IN ('a', 'i')))`) + `
		UNION ALL SELECT p.tableoid, p.oid, proowner FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace WHERE ` + usersOwn("pg_proc", "p.oid") + `
		UNION ALL SELECT t.tableoid, t.oid, typowner FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace WHERE ` + usersOwn("pg_type", "t.oid") + `
			AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = t.tableoid AND objid = t.oid AND deptype = 'i')
		UNION ALL SELECT n.tableoid, n.oid, nspowner FROM pg_namespace n WHERE ` + usersOwn("pg_namespace", "n.oid") + `
		) object (catalog, id, owner) JOIN pg_roles ON pg_roles.oid = owner, pg_identify_object(catalog, id, 0) WHERE rolsuper`
}

func runEach(query string) string {
	return "DO " + session.Literal(`DECLARE statement text; BEGIN FOREACH statement IN ARRAY ARRAY(`+query+`) LOOP EXECUTE statement; END LOOP; END`)
}

// finishSchema can be repeated: what exists already is an error that pg_restore goes past. The check of a cutover names all
// that is missing afterwards.
func (l *link) finishSchema(ctx context.Context) error {
	var content []byte
	var later []string
	if err := l.target.QueryRow(ctx, `SELECT archive, later FROM pgkeel_import.copy`).Scan(&content, &later); err != nil {
		return err
	}
	jobs := "--jobs=" + strconv.Itoa(max(l.config.Node().CPUs, 2))
	err := l.withArchive(func(a archive) error {
		list, err := a.list(later)
		if err = errors.Join(err, os.WriteFile(a.path, content, 0o600)); err != nil {
			return err
		}
		// In parallel, foreign keys can deadlock with each other. The second run makes up for those.
		for _, jobs := range []string{jobs, "--jobs=1"} {
			if _, err = program.Run(ctx, "pg_restore", list, "--no-tablespaces", jobs, a.localDatabase, a.path); err == nil {
				break
			} else if !strings.Contains(err.Error(), "errors ignored on restore") {
				return err
			}
			log.Printf("import of %q: %v", l.database, err)
		}
		_, err = program.Run(ctx, "vacuumdb", "--analyze-only", jobs, a.localDatabase)
		return err
	})
	if err != nil {
		return err
	}
	if err := l.refreshViews(ctx); err != nil {
		return err
	}
	return provision.Apply(ctx, l.config)
}

// refreshViews goes in the order in which pg_dump made them, where each comes after those that it reads.
func (l *link) refreshViews(ctx context.Context) error {
	populated, err := l.source.relationNames(ctx, `relkind = 'm' AND relispopulated`)
	if err != nil {
		return err
	}
	statements, err := texts(ctx, l.target, `SELECT 'REFRESH MATERIALIZED VIEW ' || c.oid::regclass `+
		relations(`relkind = 'm' AND nspname || '.' || relname = ANY ($1)`)+` ORDER BY c.oid`, populated)
	for _, statement := range statements {
		// One that fails for good must not hold the import up. The check names it.
		if err := l.target.run(ctx, statement); err != nil && l.target.IsClosed() {
			return err
		} else if err != nil {
			log.Printf("import of %q: %s: %v", l.database, statement, err)
		}
	}
	return err
}
