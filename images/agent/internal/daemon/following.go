package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"

	"github.com/coreos/go-systemd/v22/daemon"
	"golang.org/x/sync/errgroup"

	"pgkeel/agent/internal/daemon/follower"
	"pgkeel/agent/internal/decide/follow"
	"pgkeel/agent/internal/ha/peer"
	"pgkeel/agent/internal/ha/routing"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/observe/metrics"
	"pgkeel/agent/internal/observe/notify"
	"pgkeel/agent/internal/ops/install"
	"pgkeel/agent/internal/ops/supervise"
)

// follow is the agent of a standby cluster. It returns after the cutover too, and systemd then starts an ordinary one.
func (a *agent) follow(ctx context.Context, state report.FollowState, saveState func(report.State) error) error {
	c, peers := a.config, peer.NewPoller(a.config, a.pace)
	loop := follower.New(c, state, follower.Parts{
		Server: a.server, Data: a.data, Peers: peers, Pace: a.pace, Problems: a.problems, SaveState: saveState, Heartbeat: heartbeat(),
	})
	a.views = loop
	_, err := os.Stat(paths.Draining)
	loop.SetDraining(err == nil)
	router := routing.New(c, loop, a.problems)

	working, stop := context.WithCancel(ctx)
	defer stop()
	group, running := errgroup.WithContext(working)
	var last follow.Step
	group.Go(func() error { last = loop.Run(running); stop(); return nil })
	group.Go(func() error { return peer.Serve(running, c, a.pace, a.ownStatus, install.Kept) })
	group.Go(func() error { return router.ServeHealth(running) })
	group.Go(func() error { return metrics.Serve(running, c, a.freshStatus) })
	group.Go(func() error { return a.serveOperator(running, a.followingCommands(loop)) })
	group.Go(func() error { return watchSockets(running) })
	for _, work := range []func(context.Context){peers.Run, router.Route, router.Balance} {
		group.Go(func() error { work(running); return nil })
	}
	go router.ProbePrimary(running)
	go a.notify(running, notify.Channels(c))
	go supervise.Run(running, c, a.problems)
	for _, watch := range []func(context.Context){a.watchDisk, a.watchCertificates, a.watchConfiguration, a.watchPools, a.watchRendered, a.watchDelivered} {
		go watch(running)
	}

	tellSystemd(daemon.SdNotifyReady)
	switch err := group.Wait(); {
	case ctx.Err() != nil:
		return nil
	case last.Do != "":
		return loop.Finish(ctx, last)
	default:
		return err
	}
}

func (a *agent) followingCommands(loop *follower.Loop) func(context.Context, operatorAPI) {
	return func(ctx context.Context, api operatorAPI) {
		api.stream("GET /following", func(w http.ResponseWriter, _ *http.Request) error {
			_, statuses := a.cluster()
			return json.NewEncoder(w).Encode(statuses)
		})
		api.handle("POST /cutover/standby", func(r *http.Request) error {
			if name := r.FormValue("to"); !slices.Contains(a.config.DataNodes(), name) {
				return fmt.Errorf("%q is no data node", name)
			}
			loop.Nominate(ctx, r.FormValue("to"))
			return nil
		})
		api.handle("POST /", func(*http.Request) error {
			return errors.New("this is a standby cluster, which has no primary until `pgkeel cutover`")
		})
	}
}
