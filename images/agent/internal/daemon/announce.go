package daemon

import (
	"context"
	"errors"
	"time"

	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/model/event"
	"pgkeel/agent/internal/observe/notify"
	"pgkeel/agent/internal/service/repmgr"
)

// announce tells the DBA and repmgr what the main loop has seen.
func (a *agent) announce(ctx context.Context) {
	channels := notify.Channels(a.config)
	channels["repmgr on the witness"] = func(ctx context.Context, e event.Event) error {
		return repmgr.Record(ctx, a.config, a.config.Witness(), e)
	}
	channels["repmgr on the primary"] = func(ctx context.Context, e event.Event) error {
		latest := a.latest.Load()
		if latest == nil || latest.view.State.Record.Primary == "" {
			return errors.New("the primary is not known yet")
		}
		return repmgr.Record(ctx, a.config, latest.view.State.Record.Primary, e)
	}
	outbox := notify.Open(paths.Outbox, channels, 3*a.config.Timing().Detection)
	go outbox.Deliver(ctx)

	for a.pace.Wait(ctx) {
		if latest := a.latest.Load(); latest != nil && latest.view.Informed {
			outbox.Observe(time.Now(), latest.view, a.bulletins(latest))
			a.faults.warn("events", outbox.Undelivered()...)
		}
	}
}
