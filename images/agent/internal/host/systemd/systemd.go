// Package systemd starts and stops the node's units. A polkit rule lets the agent manage these alone.
package systemd

import (
	"context"
	"fmt"
	"sync"

	"github.com/coreos/go-systemd/v22/dbus"
)

// Unit is the name of a service.
type Unit string

var bus struct {
	sync.Mutex
	conn *dbus.Conn
}

func connect() (*dbus.Conn, error) {
	bus.Lock()
	defer bus.Unlock()
	if bus.conn == nil || !bus.conn.Connected() {
		conn, err := dbus.NewSystemConnectionContext(context.Background())
		if err != nil {
			return nil, fmt.Errorf("connecting to systemd: %w", err)
		}
		bus.conn = conn
	}
	return bus.conn, nil
}

// Up reports whether any process of the unit may be running.
func (u Unit) Up(ctx context.Context) (bool, error) {
	conn, err := connect()
	if err != nil {
		return false, err
	}
	property, err := conn.GetUnitPropertyContext(ctx, string(u), "ActiveState")
	if err != nil {
		return false, fmt.Errorf("%s: %w", u, err)
	}
	state := property.Value.Value()
	return state != "inactive" && state != "failed", nil
}

// Start does nothing to a unit that runs.
func (u Unit) Start(ctx context.Context) error { return u.start(ctx, (*dbus.Conn).StartUnitContext) }

// Stop returns once all of the unit's processes have ended.
func (u Unit) Stop(ctx context.Context) error {
	started.Delete(u)
	return u.job(ctx, (*dbus.Conn).StopUnitContext)
}

// Restart also starts a unit that does not run.
func (u Unit) Restart(ctx context.Context) error {
	return u.start(ctx, (*dbus.Conn).RestartUnitContext)
}

// Reload also starts a unit that does not run.
func (u Unit) Reload(ctx context.Context) error {
	return u.start(ctx, (*dbus.Conn).ReloadOrRestartUnitContext)
}

type request func(*dbus.Conn, context.Context, string, string, chan<- string) (int, error)

func (u Unit) start(ctx context.Context, enqueue request) error {
	started.Store(u, true)
	return u.job(ctx, enqueue)
}

func (u Unit) job(ctx context.Context, enqueue request) error {
	conn, err := connect()
	if err != nil {
		return err
	}
	done := make(chan string, 1)
	if _, err := enqueue(conn, ctx, string(u), "replace", done); err != nil {
		return fmt.Errorf("%s: %w", u, err)
	}
	select {
	case result := <-done:
		if result != "done" {
			return fmt.Errorf("%s: %s; see `journalctl -u %s`", u, result, u)
		}
		return nil
	case <-ctx.Done():
		return fmt.Errorf("%s: %w", u, ctx.Err())
	}
}
