package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"net"
	"net/http"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/model/record"
	"pgkeel/agent/internal/observe/status"
	"pgkeel/agent/internal/service/postgres"
)

// order is an operator's command. It runs in the main loop, so it never races with a step.
type order struct {
	plan   func(decide.View) (decide.Step, error)
	result chan error
}

func (a *agent) takeOrder(ctx context.Context, view decide.View) bool {
	select {
	case order := <-a.orders:
		step, err := order.plan(view)
		if err == nil {
			log.Print(describe(step))
			err = a.carryOut(ctx, step)
		}
		order.result <- err
		return true
	default:
		return false
	}
}

// submit returns once the agent's published view shows the result.
func (a *agent) submit(ctx context.Context, plan func(decide.View) (decide.Step, error)) (err error) {
	for range 5 {
		order := order{plan, make(chan error, 1)}
		a.pace.Hurry()
		select {
		case a.orders <- order:
			err = <-order.result
		case <-ctx.Done():
			return ctx.Err()
		}
		for done := time.Now(); a.latest.Load().at.Before(done) && a.pace.Wait(ctx); {
			continue
		}
		if !errors.Is(err, record.ErrConflict) {
			break
		}
	}
	return err
}

func (a *agent) switchover(ctx context.Context, target string) error {
	plan := func(v decide.View) (decide.Step, error) { return decide.Switchover(v, target) }
	view := a.latest.Load().view
	if _, err := plan(view); err != nil {
		return err
	}
	// What is written now need not be written while clients wait for the shutdown.
	if err := postgres.Checkpoint(ctx, a.config, view.State.Record.Primary); err != nil {
		return err
	}
	return a.submit(ctx, plan)
}

// drain lasts through a restart of the agent, and not through one of the machine.
func (a *agent) drain(on bool) (err error) {
	if on {
		err = os.WriteFile(paths.Draining, nil, 0o600)
	} else {
		err = os.RemoveAll(paths.Draining)
	}
	if err == nil {
		a.draining.Store(on)
		a.pace.Hurry()
	}
	return err
}

func (a *agent) status() status.Report {
	latest := a.latest.Load()
	return status.Summarize(latest.view, a.bulletins(latest))
}

type trustedKey struct{}

// serveOperator answers the pgkeel command on this node. Anyone may read the status.
func (a *agent) serveOperator(ctx context.Context) error {
	mux := http.NewServeMux()
	stream := func(pattern string, command func(http.ResponseWriter, *http.Request) error) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if latest := a.latest.Load(); latest == nil || !latest.view.Informed {
				http.Error(w, "the agent has just started, and is asking the other nodes", http.StatusServiceUnavailable)
			} else if r.Method != http.MethodGet && r.Context().Value(trustedKey{}) != true {
				http.Error(w, "run this with sudo", http.StatusForbidden)
			} else if err := command(w, r); err != nil {
				http.Error(w, err.Error(), http.StatusConflict)
			}
		})
	}
	handle := func(pattern string, command func(*http.Request) error) {
		stream(pattern, func(w http.ResponseWriter, r *http.Request) error {
			err := command(r)
			if err == nil {
				_ = json.NewEncoder(w).Encode(a.status()) // the caller sees a broken answer
			}
			return err
		})
	}
	pause := func(paused bool) func(*http.Request) error {
		return func(r *http.Request) error {
			return a.submit(r.Context(), func(v decide.View) (decide.Step, error) { return decide.Pause(v, paused) })
		}
	}
	handle("GET /status", func(*http.Request) error { return nil })
	handle("POST /wake", func(*http.Request) error { a.pace.Hurry(); return nil })
	handle("POST /pause", pause(true))
	handle("POST /resume", pause(false))
	handle("POST /switchover", func(r *http.Request) error { return a.switchover(r.Context(), r.FormValue("to")) })
	handle("POST /drain", func(*http.Request) error { return a.drain(true) })
	handle("POST /drain/cancel", func(*http.Request) error { return a.drain(false) })
	handle("POST /force/check", func(*http.Request) error { _, err := decide.Force(a.latest.Load().view); return err })
	handle("POST /force", func(r *http.Request) error { return a.submit(r.Context(), decide.Force) })
	stream("POST /capture", func(w http.ResponseWriter, r *http.Request) error { return a.capture(ctx, w, r) })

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

// freshStatus has none from an agent that has yet to hear the others, or whose loop hangs.
func (a *agent) freshStatus() (status.Report, bool) {
	if _, fresh := a.bulletin(); !fresh || !a.latest.Load().view.Informed {
		return status.Report{}, false
	}
	return a.status(), true
}
