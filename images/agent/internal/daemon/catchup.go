package daemon

import (
	"context"
	"time"

	"pgkeel/agent/internal/host/systemd"
)

// fetcher runs as root, which the configuration belongs to.
const fetcher systemd.Unit = "pgkeel-fetch.service"

// catchUp looks for a newer configuration while a peer has another one.
func (a *agent) catchUp(ctx context.Context) {
	// Longer than Terraform takes to push a change to all nodes.
	const every = 10 * time.Second
	for differed := false; ctx.Err() == nil; time.Sleep(every) {
		differs := false
		if latest := a.latest.Load(); latest != nil {
			for _, peer := range latest.view.Peers {
				differs = differs || peer.Digest != a.digest
			}
		}
		var err error
		if differs && differed {
			err = fetcher.Start(ctx)
		}
		a.faults.note("take the newer configuration", err)
		differed = differs
	}
}
