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

// sendNotifications tells the DBA and repmgr what the loop has seen.
func (a *agent) sendNotifications(ctx context.Context) {
	channels := notify.Channels(a.config)
	channels["repmgr on the witness"] = func(ctx context.Context, e event.Event) error {
		return repmgr.Record(ctx, a.config, a.config.Witness(), e)
	}
	channels["repmgr on the primary"] = func(ctx context.Context, e event.Event) error {
		latest := a.loop.Latest()
		if latest == nil || latest.View.State.Record.Primary == "" {
			return errors.New("the primary is not known yet")
		}
		return repmgr.Record(ctx, a.config, latest.View.State.Record.Primary, e)
	}
	a.notify(ctx, channels)
}

func (a *agent) notify(ctx context.Context, channels map[string]notify.Channel) {
	outbox := notify.Open(paths.Outbox, channels, 3*a.config.Timing().Grace())
	go outbox.Deliver(ctx)

	for range a.views.Views(ctx) {
		if view, statuses := a.cluster(); view.Informed {
			outbox.Observe(time.Now(), view, statuses)
			a.problems.Warn("events", outbox.Undelivered()...)
		}
	}
}
