package flowback

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
)

// statement has its values as text, and nil for NULL.
type statement struct {
	text   string
	values [][]byte
	// needsRow names a statement that has to change exactly one row.
	needsRow string
}

func (s *statement) bind(value *pglogrepl.TupleDataColumn) string {
	if value.DataType == pglogrepl.TupleDataTypeNull {
		s.values = append(s.values, nil)
	} else {
		s.values = append(s.values, append([]byte{}, value.Data...)) // the stream reuses its buffer
	}
	return fmt.Sprint("$", len(s.values))
}

// relation is a table, with the columns in the order of the stream.
type relation struct {
	name    string
	columns []column
	// wholeRow is set if only all columns together identify a row, so that two rows may be alike.
	wholeRow bool
	// referenced is set if a foreign key leads here.
	referenced bool
}

type column struct {
	name, typeName string
	key            bool
	// identity is set for GENERATED ALWAYS AS IDENTITY, which no UPDATE may name.
	identity bool
}

func describe(ctx context.Context, conn *pgx.Conn, message *pglogrepl.RelationMessage) (*relation, error) {
	r := &relation{name: pgx.Identifier{message.Namespace, message.RelationName}.Sanitize(), wholeRow: message.ReplicaIdentity == 'f'}
	var names, types, primaryKey []string
	var identities []bool
	err := conn.QueryRow(ctx, `
		SELECT array_agg(attname::text), array_agg(format_type(atttypid, atttypmod)), array_agg(attidentity = 'a'),
			array_agg(attname::text) FILTER (WHERE EXISTS (
				SELECT FROM pg_constraint WHERE conrelid = attrelid AND contype = 'p' AND NOT condeferrable AND attnum = ANY (conkey))),
			EXISTS (SELECT FROM pg_constraint WHERE confrelid = to_regclass($1))
		FROM pg_attribute WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped`, r.name).Scan(&names, &types, &identities, &primaryKey, &r.referenced)
	if err != nil {
		return nil, err
	}
	// With REPLICA IDENTITY FULL, a primary key still spares a scan of the table for each row.
	byPrimaryKey := r.wholeRow && len(primaryKey) > 0 && !slices.ContainsFunc(primaryKey, func(name string) bool {
		return !slices.ContainsFunc(message.Columns, func(sent *pglogrepl.RelationMessageColumn) bool { return sent.Name == name })
	})
	r.wholeRow = r.wholeRow && !byPrimaryKey
	for _, sent := range message.Columns {
		i := slices.Index(names, sent.Name)
		if i < 0 {
			return nil, fmt.Errorf("it lacks the column %q of %s: make the same change of schema there", sent.Name, r.name)
		}
		key := sent.Flags&1 != 0 && (!byPrimaryKey || slices.Contains(primaryKey, sent.Name))
		r.columns = append(r.columns, column{pgx.Identifier{sent.Name}.Sanitize(), types[i], key, identities[i]})
	}
	return r, nil
}

// truncate cannot name all tables that refer to this one, as TRUNCATE demands: the stream leaves a partitioned one out.
func (r *relation) truncate() statement {
	if r.referenced {
		return statement{text: "DELETE FROM ONLY " + r.name}
	}
	return statement{text: "TRUNCATE ONLY " + r.name}
}

func (r *relation) insert(row *pglogrepl.TupleData) (s statement) {
	var names, values []string
	for i, value := range row.Columns {
		names, values = append(names, r.columns[i].name), append(values, s.bind(value))
	}
	s.text = "INSERT INTO " + r.name + " DEFAULT VALUES"
	if len(names) > 0 {
		s.text = fmt.Sprintf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE VALUES (%s)", r.name, strings.Join(names, ", "), strings.Join(values, ", "))
	}
	return s
}

// update gets an old row only if the key has changed, or is the whole row. A large value that has not changed is not sent.
func (r *relation) update(old, row *pglogrepl.TupleData) (s statement) {
	if old == nil {
		old = row
	}
	var changes []string
	for i, value := range row.Columns {
		// An identity column that is no key hides its old value. To change one takes SET DEFAULT, which hardly anybody does.
		c := r.columns[i]
		same := c.key && value.DataType == old.Columns[i].DataType && slices.Equal(value.Data, old.Columns[i].Data)
		if value.DataType != pglogrepl.TupleDataTypeToast && !same && (c.key || !c.identity) {
			changes = append(changes, c.name+" = "+s.bind(value))
		}
	}
	if len(changes) == 0 {
		return statement{}
	}
	s.needsRow = "an UPDATE of " + r.name
	s.text = fmt.Sprintf("UPDATE ONLY %s SET %s WHERE %s", r.name, strings.Join(changes, ", "), r.where(&s, old))
	return s
}

func (r *relation) delete(old *pglogrepl.TupleData) (s statement) {
	s.needsRow = "a DELETE from " + r.name
	s.text = fmt.Sprintf("DELETE FROM ONLY %s WHERE %s", r.name, r.where(&s, old))
	return s
}

func (r *relation) where(s *statement, row *pglogrepl.TupleData) string {
	conditions := []string{"true"}
	for i, c := range r.columns {
		switch {
		case r.wholeRow: // as text, since json and some other types know no equality
			conditions = append(conditions, fmt.Sprintf("%s::text IS NOT DISTINCT FROM %s::%s::text", c.name, s.bind(row.Columns[i]), c.typeName))
		case c.key:
			conditions = append(conditions, fmt.Sprintf("%s = %s::%s", c.name, s.bind(row.Columns[i]), c.typeName))
		}
	}
	if r.wholeRow {
		return fmt.Sprintf("ctid = (SELECT ctid FROM ONLY %s WHERE %s LIMIT 1)", r.name, strings.Join(conditions, " AND "))
	}
	return strings.Join(conditions, " AND ")
}
