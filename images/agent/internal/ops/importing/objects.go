package importing

import (
	"context"
	"regexp"
	"slices"
)

// objects has a digest of each object's definition, by its kind and name.
type objects map[string]string

var objectsQuery = `
	WITH relation AS (SELECT c.oid, relkind, relpersistence, relrowsecurity, relforcerowsecurity, relpartbound, relispopulated, relacl, relowner,
		nspname || '.' || relname AS name ` + relations(`relkind IN ('r', 'p', 'v', 'm', 'S', 'f', 'c')`) + `)
	SELECT coalesce(jsonb_object_agg(name, md5(coalesce(definition, ''))), '{}') FROM (
		SELECT CASE relkind WHEN 'S' THEN 'sequence ' WHEN 'v' THEN 'view ' WHEN 'm' THEN 'materialized view ' WHEN 'c' THEN 'type ' ELSE 'table ' END || name,
			concat(relpersistence, relrowsecurity, relforcerowsecurity, pg_get_expr(relpartbound, r.oid),
				CASE WHEN relkind IN ('v', 'm') THEN pg_get_viewdef(r.oid) END,
				(SELECT (seqtypid, seqincrement, seqmin, seqmax, seqcycle) FROM pg_sequence WHERE seqrelid = r.oid)) FROM relation r
		UNION ALL SELECT 'the rows of the materialized view ' || name, '' FROM relation WHERE relkind = 'm' AND relispopulated
		UNION ALL SELECT 'the owner of ' || name, relowner::regrole::text FROM relation
		UNION ALL SELECT 'the privileges on ' || name, (SELECT string_agg(grantee::regrole || privilege_type, ',' ORDER BY grantee::regrole::text, privilege_type)
			FROM aclexplode(relacl) WHERE grantee <> relowner AND privilege_type <> 'MAINTAIN') FROM relation
		UNION ALL SELECT 'column ' || name || '.' || attname, concat(format_type(atttypid, atttypmod), attnotnull, attidentity, pg_get_expr(adbin, adrelid))
			FROM relation r JOIN pg_attribute ON attrelid = r.oid AND attnum > 0 AND NOT attisdropped LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
			WHERE relkind IN ('r', 'p', 'f', 'c')
		UNION ALL SELECT 'index ' || i.relname || ' on ' || name, pg_get_indexdef(i.oid)
			FROM relation r JOIN pg_index ON indrelid = r.oid AND indisvalid JOIN pg_class i ON i.oid = indexrelid
		UNION ALL SELECT 'constraint ' || conname || ' on ' || name, pg_get_constraintdef(k.oid)
			FROM relation r JOIN pg_constraint k ON conrelid = r.oid
			WHERE contype <> 'n' AND NOT (contype = 'f' AND coalesce(to_jsonb(k) ->> 'conparentid', '0') <> '0')
		UNION ALL SELECT 'trigger ' || tgname || ' on ' || name, concat(pg_get_triggerdef(t.oid), tgenabled)
			FROM relation r JOIN pg_trigger t ON tgrelid = r.oid WHERE NOT tgisinternal AND tgname <> 'pgkeel_import'
		UNION ALL SELECT 'policy ' || polname || ' on ' || name, concat(polcmd, pg_get_expr(polqual, r.oid), pg_get_expr(polwithcheck, r.oid))
			FROM relation r JOIN pg_policy ON polrelid = r.oid
		UNION ALL SELECT 'function ' || nspname || '.' || proname || '(' || oidvectortypes(proargtypes) || ')', concat(prosrc, prosecdef, proconfig, to_jsonb(p) -> 'prosqlbody')
			FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace WHERE ` + usersOwn("pg_proc", "p.oid") + `
		UNION ALL SELECT 'type ' || nspname || '.' || typname, concat(format_type(nullif(typbasetype, 0), typtypmod),
				(SELECT array_agg(enumlabel ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = t.oid),
				(SELECT array_agg(pg_get_constraintdef(oid) ORDER BY conname) FROM pg_constraint WHERE contypid = t.oid AND contype = 'c'))
			FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace WHERE typtype IN ('e', 'd', 'r') AND ` + usersOwn("pg_type", "t.oid") + `
		UNION ALL SELECT 'schema ' || nspname, '' FROM pg_namespace n WHERE ` + usersOwn("pg_namespace", "n.oid") + `
		UNION ALL SELECT 'extension ' || extname, '' FROM pg_extension
		UNION ALL SELECT 'event trigger ' || evtname, '' FROM pg_event_trigger WHERE evtname <> 'pgkeel_import'
		UNION ALL SELECT 'publication ' || pubname, '' FROM pg_publication WHERE pubname NOT IN ('` + allChanges + `', '` + insertsOnly + `')
	) object (name, definition)`

func (s side) objects(ctx context.Context) (objects, error) {
	return one[objects](ctx, s, objectsQuery)
}

var aspect = regexp.MustCompile(`^the (owner of|privileges on) .* \(only on [a-z ]+\)$`)

// differences lists where the two schemas have come apart. Two versions may word one definition differently, and this cluster
// may have declared more, so a difference that has been there since the copy counts only if the target lacks the object.
func differences(source, target, sourceAtCopy, targetAtCopy objects) (found []string) {
	changed := func(name string) bool {
		return source[name] != sourceAtCopy[name] || target[name] != targetAtCopy[name]
	}
	for name, definition := range source {
		if target[name] == "" {
			found = append(found, name+" (only on the source)")
		} else if target[name] != definition && changed(name) {
			found = append(found, name)
		}
	}
	for name := range target {
		if source[name] == "" && changed(name) {
			found = append(found, name+" (only on this cluster)")
		}
	}
	// These go without saying for a relation that one side lacks.
	found = slices.DeleteFunc(found, func(name string) bool { return aspect.MatchString(name) })
	slices.Sort(found)
	return found
}

func (l *link) schemaDifferences(ctx context.Context) ([]string, error) {
	var sourceAtCopy, targetAtCopy objects
	if err := l.target.QueryRow(ctx, `SELECT source_objects, target_objects FROM pgkeel_import.copy`).Scan(&sourceAtCopy, &targetAtCopy); err != nil {
		return nil, err
	}
	source, err := l.source.objects(ctx)
	if err != nil {
		return nil, err
	}
	target, err := l.target.objects(ctx)
	return differences(source, target, sourceAtCopy, targetAtCopy), err
}
