package e2e

import "testing"

// startPlainServer runs a PostgreSQL that is no part of the cluster on the witness's host, and returns how to query it.
func (c lab) startPlainServer(t *testing.T) (sql func(string) string, conninfo string) {
	t.Helper()
	c.RunWithInput(t, "witness", "sudo bash -e", `
		cd /; bin=/usr/lib/pgkeel/postgresql/bin
		runuser -u postgres -- $bin/initdb --no-sync --auth trust --locale C.UTF-8 /tmp/plain
		echo 'host all all samenet trust' >>/tmp/plain/pg_hba.conf
		systemd-run --unit plain --collect --uid postgres --property KillSignal=SIGINT $bin/postgres -D /tmp/plain \
			-p 5544 -h `+c.Address("witness")+` -c wal_level=logical -c wal_sender_timeout=5s -c shared_buffers=16MB
		until $bin/pg_isready --port 5544; do sleep 0.1; done`)
	t.Cleanup(func() { _, _ = c.SSH("witness", "sudo systemctl stop plain; sudo rm -r /tmp/plain", "") })
	return func(query string) string {
		t.Helper()
		return c.RunWithInput(t, "witness", "psql -XAtq -v ON_ERROR_STOP=1 --port 5544 --username postgres", query)
	}, "host=" + c.Address("witness") + " port=5544 user=postgres"
}
