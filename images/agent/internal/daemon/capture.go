package daemon

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/host/conf"
	"pgkeel/agent/internal/model/action"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/ops/replay"
)

var errCaptured = errors.New("the capture period is over")

// capture sends the primary's statements for as long as was asked, and the caller listens. The
// logging for it is only in this agent's memory, so no crash or reboot can leave it on.
func (a *agent) capture(running context.Context, w http.ResponseWriter, r *http.Request) error {
	period, err := time.ParseDuration(r.FormValue("for"))
	if err != nil {
		return err
	}
	if err := a.checkPrimary(); err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(r.Context())
	defer stop(nil)
	feed, err := a.tap.Open(stop)
	if err != nil {
		return err
	}
	err = a.setLogging(running, replay.Logging, "a capture is starting")
	// Apart from the sending, which a caller that has been suspended holds up.
	go func() {
		timer := time.AfterFunc(period, func() { stop(errCaptured) })
		defer timer.Stop()
		for range a.pace.Turns(ctx) {
			if err := a.checkPrimary(); err != nil {
				stop(err)
			}
		}
		_ = a.setLogging(running, nil, "the capture is over") // the loop repeats a reload that fails
		if early := context.Cause(ctx); errors.Is(early, errCaptured) {
			a.tap.Close(nil)
		} else {
			a.tap.Close(early)
		}
	}()
	if err != nil {
		return err
	}
	flush := http.NewResponseController(w).Flush
	if flush() == nil {
		_ = feed.Send(w, flush) // the caller is gone
	}
	return nil
}

func (a *agent) checkPrimary() error {
	if v := a.loop.Latest().View; v.State.Record.Primary != v.Name || v.Server.Standby || v.Server.Phase == report.Stopped {
		return fmt.Errorf("%s stopped being the primary, or its PostgreSQL stopped", v.Name)
	}
	return nil
}

func (a *agent) setLogging(ctx context.Context, logging conf.Settings, why string) error {
	return a.loop.Submit(ctx, func(decide.View) (decide.Step, error) {
		a.server.Overlay(logging)
		return decide.Step{Do: action.Reload, Why: why}, nil
	})
}
