package daemon

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/service/postgres"
)

func (a *agent) switchover(ctx context.Context, target string) error {
	plan := func(v decide.View) (decide.Step, error) { return decide.Switchover(v, target) }
	view := a.loop.Settled(ctx)
	if _, err := plan(view); err != nil {
		return err
	}
	if err := a.prepareWhileServing(ctx, view.State.Record.Primary); err != nil {
		return err
	}
	return a.loop.Submit(ctx, plan)
}

// prepareWhileServing has no time limit, since a checkpoint may take long. On a disk that hangs it never ends.
func (a *agent) prepareWhileServing(ctx context.Context, primary string) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		for ; ctx.Err() == nil; time.Sleep(a.config.Timing().Poll) {
			if now := a.loop.Latest().View; now.State.Record.Primary != primary || now.PrimaryLiveness == report.Lost {
				cancel(fmt.Errorf("%s has failed during the checkpoint; see `pgkeel status`", primary))
			}
		}
	}()
	if err := postgres.PrepareShutdown(ctx, a.config, primary); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

// drain lasts through a restart of the agent, and not through one of the machine.
func (a *agent) drain(on bool) (err error) {
	if on {
		err = os.WriteFile(paths.Draining, nil, 0o600)
	} else {
		err = os.RemoveAll(paths.Draining)
	}
	if err == nil {
		a.views.SetDraining(on)
	}
	return err
}

type trustedKey struct{}

// operatorAPI is what the pgkeel command talks to.
type operatorAPI struct {
	agent *agent
	mux   *http.ServeMux
}

func (api operatorAPI) stream(pattern string, command func(http.ResponseWriter, *http.Request) error) {
	api.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		if latest := api.agent.views.Latest(); latest == nil || !latest.View.Informed {
			http.Error(w, "the agent has just started, and is asking the other nodes", http.StatusServiceUnavailable)
		} else if r.Method != http.MethodGet && r.Context().Value(trustedKey{}) != true {
			http.Error(w, "run this with sudo", http.StatusForbidden)
		} else if err := command(w, r); err != nil {
			http.Error(w, err.Error(), http.StatusConflict)
		}
	})
}

// handle answers with the status.
func (api operatorAPI) handle(pattern string, command func(*http.Request) error) {
	api.stream(pattern, func(w http.ResponseWriter, r *http.Request) error {
		err := command(r)
		if err == nil {
			_ = json.NewEncoder(w).Encode(api.agent.status()) // the caller sees a broken answer
		}
		return err
	})
}

// commands are those of a cluster that has a record.
func (a *agent) commands(ctx context.Context, api operatorAPI) {
	handle, stream := api.handle, api.stream
	pause := func(paused bool) func(*http.Request) error {
		return func(r *http.Request) error {
			return a.loop.Submit(r.Context(), func(v decide.View) (decide.Step, error) { return decide.Pause(v, paused) })
		}
	}
	handle("POST /pause", pause(true))
	handle("POST /resume", pause(false))
	handle("POST /switchover/check", func(r *http.Request) error {
		_, err := decide.Switchover(a.loop.Settled(r.Context()), r.FormValue("to"))
		return err
	})
	handle("POST /switchover", func(r *http.Request) error { return a.switchover(r.Context(), r.FormValue("to")) })
	handle("POST /force/check", func(*http.Request) error { _, err := decide.Force(a.loop.Latest().View); return err })
	handle("POST /force", func(r *http.Request) error { return a.loop.Submit(r.Context(), decide.Force) })
	stream("POST /capture", func(w http.ResponseWriter, r *http.Request) error { return a.capture(ctx, w, r) })
}

// serveOperator answers the pgkeel command on this node. Anyone may read the status.
func (a *agent) serveOperator(ctx context.Context, addCommands func(context.Context, operatorAPI)) error {
	mux := http.NewServeMux()
	api := operatorAPI{a, mux}
	api.handle("GET /status", func(*http.Request) error { return nil })
	api.handle("POST /wake", func(*http.Request) error { a.pace.Hurry(); return nil })
	api.handle("POST /drain", func(*http.Request) error { return a.drain(true) })
	api.handle("POST /drain/cancel", func(*http.Request) error { return a.drain(false) })
	addCommands(ctx, api)

	if err := os.Remove(paths.AgentSocket); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", paths.AgentSocket)
	if err != nil {
		return err
	}
	if err := os.Chmod(paths.AgentSocket, 0o666); err != nil {
		return err
	}
	server := http.Server{Handler: mux, ReadHeaderTimeout: time.Minute, ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, trustedKey{}, trusted(conn))
	}}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	return server.Serve(listener)
}

// trusted reports whether the caller is root or the user that the agent runs as.
func trusted(conn net.Conn) (yes bool) {
	raw, err := conn.(*net.UnixConn).SyscallConn()
	if err != nil {
		return false
	}
	err = raw.Control(func(fd uintptr) {
		caller, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
		yes = err == nil && (caller.Uid == 0 || int(caller.Uid) == os.Getuid())
	})
	return yes && err == nil
}
