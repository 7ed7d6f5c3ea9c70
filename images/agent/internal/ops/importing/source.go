package importing

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/host/conf"
	"pgkeel/agent/internal/host/disk"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/spec"
)

// Every data node has these files, so the subscription works on any primary with no password in the catalog.
const (
	passfile = paths.Run + "/import.pgpass"
	caFile   = paths.Run + "/import-ca.crt"
)

// source is the login of import_from.
type source struct {
	spec.ImportFrom
	Password string `json:"password"`
	// application begins with the same words on all nodes of this cluster, and ends with the name of this one.
	application string
}

func declaredSource(c spec.Config) source {
	return source{*c.ImportFrom, c.Secrets.Given.ImportPassword, application(c) + c.Self}
}

func application(c spec.Config) string { return "pgkeel import " + c.Backup.ID + " " }

// recallSource returns the declared one, or else the one that was declared last, unless that has been cleaned up.
func recallSource(c spec.Config) (from source, err error) {
	if c.ImportFrom == nil {
		from, err = disk.Recover[source](paths.ImportSource)
		from.application = application(c) + c.Self
	} else {
		from = declaredSource(c)
		// Twice, so that no earlier password stays in the spare.
		err = errors.Join(disk.Save(paths.ImportSource, from), disk.Save(paths.ImportSource, from))
	}
	if from.Host != "" {
		_, unwritten := conf.Files{passfile: "*:*:*:" + conf.PassfileLine(from.User, from.Password), caFile: from.CACertificate}.Write()
		err = errors.Join(err, unwritten)
	}
	return from, err
}

func forgetSource() error {
	_, err := conf.Files{passfile: ""}.Write()
	return errors.Join(err, os.RemoveAll(paths.ImportSource), os.RemoveAll(paths.ImportSource+".spare"))
}

// sourceSettings overrule the defaults of the source's role and database. With row security, a copy would lack rows in silence.
var sourceSettings = []string{
	"statement_timeout=0", "lock_timeout=0", "idle_in_transaction_session_timeout=0", "default_transaction_read_only=off",
	`default_transaction_isolation=read\ committed`, "synchronous_commit=on", "row_security=off", "standard_conforming_strings=on",
	"datestyle=ISO", "intervalstyle=postgres", "extra_float_digits=3",
	"tcp_keepalives_idle=20", "tcp_keepalives_interval=5", "tcp_keepalives_count=6",
}

// login has the keywords that libpq and pgx share.
func (s source) login(database string) string {
	pairs := []string{
		"host", s.Host, "port", fmt.Sprint(s.Port), "user", s.User, "dbname", database, "passfile", passfile,
		"sslmode", s.SSLMode, "connect_timeout", "10", "application_name", s.application, "options", "-c" + strings.Join(sourceSettings, " -c"),
	}
	if s.CACertificate != "" {
		pairs = append(pairs, "sslrootcert", caFile)
	} else if s.SSLMode == "verify-full" {
		pairs = append(pairs, "sslrootcert", "system")
	}
	var words []string
	for i := 0; i < len(pairs); i += 2 {
		words = append(words, pairs[i]+"="+conf.ConninfoValue(pairs[i+1]))
	}
	return strings.Join(words, " ")
}

// conninfo is for libpq. Without these time-outs, a source that vanishes blocks it for hours.
func (s source) conninfo(database string) string {
	return s.login(database) + " keepalives_idle=5 keepalives_interval=2 keepalives_count=5 tcp_user_timeout=60000"
}

var errTooOld = errors.New("the source is older than PostgreSQL 10, which is the first with logical replication")

const givePrimary = "give the primary itself, which on pgkeel is the endpoint direct"

func (s source) connect(ctx context.Context, database string, settings map[string]string) (*pgx.Conn, error) {
	config, err := pgx.ParseConfig(s.login(database))
	if err != nil {
		return nil, err
	}
	config.Password = s.Password
	config.DialFunc = (&net.Dialer{
		Timeout: config.ConnectTimeout, KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 5 * time.Second, Interval: 2 * time.Second, Count: 5},
	}).DialContext
	config.RuntimeParams["client_encoding"] = "UTF8"
	if settings == nil {
		settings = map[string]string{"search_path": "pg_catalog"}
	}
	maps.Copy(config.RuntimeParams, settings)
	conn, err := pgx.ConnectConfig(ctx, config)
	switch {
	case session.HasCode(err, session.ProtocolViolation):
		return nil, fmt.Errorf("%s:%d answers like a pooler: %s: %w", s.Host, s.Port, givePrimary, err)
	case session.HasCode(err, session.UndefinedObject): // one of sourceSettings
		return nil, fmt.Errorf("%w: %w", errTooOld, err)
	case err != nil:
		return nil, fmt.Errorf("no login at the source, %s:%d: %w", s.Host, s.Port, err)
	}
	return conn, nil
}

// evictFormerPrimaries ends the sessions that a lost node has left on the source. They would keep their slots and locks for up to a quarter of an hour.
func (l *link) evictFormerPrimaries(ctx context.Context) error {
	_, err := l.source.Exec(ctx, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
		WHERE usename = current_user AND datname = current_database() AND application_name LIKE $1 || '%' AND application_name <> $2`,
		application(l.config), l.login.application)
	return l.source.wrap(err)
}
