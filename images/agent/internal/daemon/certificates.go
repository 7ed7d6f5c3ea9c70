package daemon

import (
	"context"
	"time"
)

func (a *agent) watchCertificates(ctx context.Context) {
	for ; ctx.Err() == nil; time.Sleep(time.Minute) {
		a.faults.warn("certificates", a.config.ExpiryWarnings(time.Now())...)
	}
}
