package supervise

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"pgkeel/agent/internal/host/systemd"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/observe/metrics"
	"pgkeel/agent/internal/service/haproxy"
	"pgkeel/agent/internal/service/keepalived"
	"pgkeel/agent/internal/service/pgbouncer"
	"pgkeel/agent/internal/service/pgpool"
	"pgkeel/agent/internal/service/repmgr"
)

// daemon is a unit that is restarted when it is stopped or frozen.
type daemon struct {
	unit systemd.Unit
	// patience is how long it may stay frozen, as for someone who takes a core dump.
	patience time.Duration
	// wanted reports whether it is to be started here if it is stopped.
	wanted  func() bool
	restart func(context.Context) error
}

func daemons(c spec.Config) []daemon {
	const inClientsWay, beside = 2 * time.Second, 15 * time.Second
	never := func() bool { return false }
	own := func(unit systemd.Unit, patience time.Duration) daemon {
		return daemon{unit, patience, unit.Started, unit.Restart}
	}
	all := []daemon{
		own(haproxy.Daemon, inClientsWay), own(keepalived.Daemon, inClientsWay), own(repmgr.Daemon, beside),
		// The routing starts it, once it has written which backends to attach.
		{pgpool.Daemon, inClientsWay, never, pgpool.Daemon.Stop},
	}
	for _, name := range slices.Concat(pgbouncer.WritersOn(c.Node()), pgbouncer.ReadersOn(c.Spec)) {
		all = append(all, own(pgbouncer.Daemon(name), inClientsWay))
	}
	for _, name := range slices.Concat(slices.Collect(maps.Values(metrics.Exporters(c)))...) {
		// The socket starts the service at the next scrape, and cannot be started while that runs.
		service, socket := systemd.Unit("pgkeel-exporter@"+name+".service"), systemd.Unit("pgkeel-exporter@"+name+".socket")
		all = append(all,
			daemon{service, beside, never, service.Restart},
			daemon{socket, 0, func() bool { return true }, func(ctx context.Context) error { return errors.Join(service.Stop(ctx), socket.Start(ctx)) }})
	}
	return all
}
