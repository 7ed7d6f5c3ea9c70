// Package session connects to PostgreSQL, and keeps a connection for as long as it works.
package session

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/host/conf"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/model/spec"
)

// Database holds repmgr's metadata and pgkeel's own objects, on every node.
const Database = "repmgr"

// Target is a way to log in somewhere.
type Target struct {
	config *pgx.ConnConfig
}

// Socket logs in over a Unix socket, as the user that the agent runs as.
func Socket(port int, user, database string) Target {
	config, err := pgx.ParseConfig(fmt.Sprintf("host=%s port=%d sslmode=disable", paths.Sockets, port))
	if err != nil {
		panic(err) // only PG* variables of the environment can break this string, and main clears them
	}
	config.User, config.Database = user, database
	config.RuntimeParams["application_name"] = "pgkeel"
	return Target{config}
}

// Local logs in to this node's server as its superuser.
func Local(c spec.Config, database string) Target {
	return Socket(c.Ports.PostgreSQL, "postgres", database).superuser()
}

// LocalConninfo is Local for PostgreSQL's own tools. It keeps a name with an equals sign from being read as settings.
func LocalConninfo(c spec.Config, database string) string {
	return fmt.Sprintf("host=%s port=%d user=postgres dbname=%s %s", paths.Sockets, c.Ports.PostgreSQL, conf.ConninfoValue(database), Options())
}

// Scratch logs in as superuser to a server whose socket is in that directory.
func Scratch(dir string, port int, database string) Target {
	return Socket(port, "postgres", database).superuser().Under(dir)
}

// Network logs in over TLS, and checks the server's name.
func Network(c spec.Config, host string, port int, user, password string) Target {
	target := Socket(port, user, Database)
	target.config.Host, target.config.Password = host, password
	target.config.TLSConfig, _ = c.TLS() // checked when the configuration was parsed
	target.config.TLSConfig.ServerName = host
	return target
}

// Node logs in to any node's server as repmgr.
func Node(c spec.Config, name string) Target {
	return Network(c, c.Nodes[name].Address, c.Ports.PostgreSQL, spec.RepmgrRole, c.Secrets.Internal.Repmgr).superuser()
}

// In logs in to another database.
func (t Target) In(database string) Target {
	config := t.config.Copy()
	config.Database = database
	return Target{config}
}

// Trusting is for a server of another cluster, which has no use for this node's certificate.
func (t Target) Trusting(ca string) Target {
	config := t.config.Copy()
	config.TLSConfig = &tls.Config{ServerName: config.Host, RootCAs: x509.NewCertPool()}
	config.TLSConfig.RootCAs.AppendCertsFromPEM([]byte(ca))
	return Target{config}
}

// With gives a setting at the login.
func (t Target) With(setting, value string) Target {
	config := t.config.Copy()
	config.RuntimeParams[setting] = value
	return Target{config}
}

// Under uses a socket in another directory.
func (t Target) Under(dir string) Target {
	config := t.config.Copy()
	config.Host = dir
	return Target{config}
}

// superuser shields the agent's sessions from defaults that users set for their own.
func (t Target) superuser() Target {
	maps.Copy(t.config.RuntimeParams, Settings)
	maps.Copy(t.config.RuntimeParams, agentSettings)
	return t
}

// Once runs work on a new connection.
func (t Target) Once(ctx context.Context, work func(context.Context, *pgx.Conn) error) error {
	conn, err := t.Connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return work(ctx, conn)
}

var errNoCancel = errors.New("pgkeel sends no cancel request")

// Connect allows one dial. pgx dials again only to cancel, and a server of an older image, as in
// a roll, takes a cancelled commit for done without its standby.
func (t Target) Connect(ctx context.Context) (*pgx.Conn, error) {
	config := t.config.Copy()
	var dialed atomic.Bool
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		if dialed.Swap(true) {
			return nil, errNoCancel
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	return pgx.ConnectConfig(ctx, config)
}

// Session is a connection that is made again after any failure.
type Session struct {
	target  Target
	timeout time.Duration

	mu   sync.Mutex
	conn *pgx.Conn
}

// Keep returns a session in which each piece of work has that much time.
func (t Target) Keep(timeout time.Duration) *Session { return &Session{target: t, timeout: timeout} }

// Do runs work, one piece at a time.
func (s *Session) Do(ctx context.Context, work func(context.Context, *pgx.Conn) error) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()

	if s.conn == nil {
		if s.conn, err = s.target.Connect(ctx); err != nil {
			return err
		}
	}
	if err = work(ctx, s.conn); err != nil {
		_ = s.conn.Close(ctx) // the work's error says more
		s.conn = nil
	}
	return err
}

// Close gives the connection back. The next piece of work would make a new one.
func (s *Session) Close(ctx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conn != nil {
		_ = s.conn.Close(ctx) // the server notices either way
		s.conn = nil
	}
}
