package daemon

import (
	"context"
	"time"

	"pgkeel/agent/internal/ops/dump"
)

// outliveDumps sets replay free when a dump has died without doing so.
func (a *agent) outliveDumps(ctx context.Context) {
	for ; ctx.Err() == nil; time.Sleep(time.Second) {
		a.faults.note("tidy up after a dump", dump.Reap(ctx, a.config))
	}
}
