package forwarding

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/spec"
)

// Orders are what the requests add up to for a node's poolers.
type Orders struct {
	// Hosts has, by database, where its clients go: "" is this cluster. A database never leaves it, since a
	// pooler disconnects the clients of an entry that goes.
	Hosts map[string]string `json:"hosts"`
	// CAs are those of the destinations.
	CAs       string    `json:"cas"`
	HoldUntil time.Time `json:"-"`
}

// SameRoutes leaves the hold aside.
func (o Orders) SameRoutes(other Orders) bool {
	return maps.Equal(o.Hosts, other.Hosts) && o.CAs == other.CAs
}

// Holds reports whether clients are to wait now.
func (o Orders) Holds() bool { return time.Now().Before(o.HoldUntil) }

// Listener is one node's.
type Listener struct {
	Config spec.Config
	// Obey reports whether the poolers are doing as told. If they are to hold, that is once no transaction is open.
	Obey func(Orders) (done bool, err error)
	// Accepts reports whether the poolers can have an entry for a database.
	Accepts func(database string) bool
}

type row struct {
	Database, Request, Host, CA string
	Logins                      []string
	Forward                     bool
	HoldFor                     time.Duration
}

// Listen obeys the requests on that node's server, for as long as it is the primary.
func (l Listener) Listen(ctx context.Context, node string, isPrimary func() bool) error {
	// The time-out ends the session of a node that is gone, so that no cutover waits for it.
	const look, idle = 2 * time.Second, "10s"
	server := session.Node(l.Config, node).In(Database).With("application_name", listener+l.Config.Self).With("idle_session_timeout", idle)
	kept := server.Keep(l.Config.Timing().DeadConnection() + 2*look)
	defer kept.Close(ctx)
	err := kept.Do(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, "LISTEN "+channel)
		return err
	})
	var answered []string
	for err == nil && isPrimary() {
		err = kept.Do(ctx, func(ctx context.Context, conn *pgx.Conn) error {
			done, err := l.obey(ctx, conn, &answered)
			if err != nil {
				return err
			}
			wait := look
			if !done {
				wait = 10 * time.Millisecond
			}
			waiting, cancel := context.WithTimeout(ctx, wait)
			defer cancel()
			if _, err := conn.WaitForNotification(waiting); !pgconn.Timeout(err) {
				return err
			}
			return nil
		})
	}
	return err
}

func (l Listener) obey(ctx context.Context, conn *pgx.Conn, answered *[]string) (done bool, err error) {
	found, _ := conn.Query(ctx, `SELECT database::text, request, host, ca, logins, forward, coalesce(hold_until - now(), '0')
		FROM pgkeel.forwarding WHERE cluster = $1 ORDER BY 1`, l.Config.Backup.ID) // CollectRows returns the error
	rows, err := pgx.CollectRows(found, pgx.RowToStructByPos[row])
	if err != nil {
		return false, err
	}
	orders := Orders{Hosts: map[string]string{}}
	var requests, cas []string
	var problem error
	for _, r := range rows {
		requests = append(requests, r.Request)
		if !l.Accepts(r.Database) {
			problem = fmt.Errorf("pgbouncer cannot forward a database with the name %q", r.Database)
			continue
		}
		if orders.Hosts[r.Database] = ""; r.Forward {
			orders.Hosts[r.Database] = r.Host
		}
		if cas = append(cas, certificatesIn(r.CA)...); r.HoldFor > 0 {
			orders.HoldUntil = time.Now().Add(min(r.HoldFor, HoldLimit))
		}
		if problem == nil && !slices.Contains(*answered, r.Request) {
			problem = l.rehearse(ctx, r)
		}
	}
	slices.Sort(cas)
	for _, ca := range slices.Compact(cas) {
		orders.CAs += ca
	}
	if done, err = l.Obey(orders); !done || err != nil || slices.Equal(requests, *answered) {
		return done, err
	}
	var said string
	if problem != nil && slices.ContainsFunc(rows, func(r row) bool { return r.Logins != nil }) {
		said = problem.Error()
	}
	*answered = requests
	_, err = conn.Exec(ctx, `INSERT INTO pgkeel.forwarders VALUES ($1, $2, $3) ON CONFLICT (node) DO UPDATE SET requests = $2, problem = $3`, l.Config.Self, requests, said)
	return true, err
}

// certificatesIn drops all else, with which a pooler would not start.
func certificatesIn(text string) (certificates []string) {
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if _, err := x509.ParseCertificate(block.Bytes); err == nil {
			certificates = append(certificates, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: block.Bytes})))
		}
	}
	return certificates
}

// rehearse takes a forwarded client's way with one role. That shows the route, the certificate and allowed_cidrs.
func (l Listener) rehearse(ctx context.Context, r row) (err error) {
	c := l.Config
	known := slices.IndexFunc(r.Logins, func(role string) bool { return c.Secrets.Roles[role] != "" })
	if known < 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, c.Timing().Grace())
	defer cancel()
	role := r.Logins[known]
	for _, port := range []int{c.Ports.ReadWrite, c.Ports.ReadOnly} {
		target := session.Network(c, r.Host, port, role, c.Secrets.Roles[role]).In(r.Database).Trusting(r.CA)
		if err = target.Once(ctx, func(ctx context.Context, conn *pgx.Conn) error { return conn.Ping(ctx) }); err != nil {
			return errors.Join(errors.New("the other cluster must be reachable from here, and have this one's nodes in its allowed_cidrs"), err)
		}
	}
	return nil
}
