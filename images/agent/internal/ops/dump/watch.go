package dump

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"syscall"
	"time"

	"pgkeel/agent/internal/host/disk"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/service/postgres"
)

// pollInterval is the pause between two checks.
const pollInterval = 100 * time.Millisecond

var errRoles = errors.New("the dump gave way to a failover or a switchover; run it again")

// watched runs work for as long as check has no objection, and returns once work has ended.
func watched(ctx context.Context, check, work func(context.Context) error) error {
	if err := check(ctx); err != nil {
		return err
	}
	working, stop := context.WithCancel(ctx)
	defer stop()
	done := make(chan error, 1)
	go func() { done <- work(working) }()
	for {
		select {
		case err := <-done:
			if err != nil && ctx.Err() == nil {
				// What stopped the work from outside explains more than its own last words.
				return cmp.Or(check(ctx), err)
			}
			return err
		case <-time.After(pollInterval):
		}
		if err := check(ctx); err != nil {
			stop()
			<-done
			return err
		}
	}
}

// until repeats a check until it has no objection, and returns the last one at the timeout.
func until(ctx context.Context, check func() (objection string, err error)) error {
	const every = 5 * time.Second
	for began, logged := time.Now(), time.Now(); ctx.Err() == nil; time.Sleep(pollInterval / 5) {
		objection, err := check()
		switch {
		case err != nil || objection == "":
			return err
		case time.Since(began) > timeout:
			return fmt.Errorf("gave up after %s: %s", timeout, objection)
		case time.Since(logged) > every:
			log.Printf("Waiting, since %s.", objection)
			logged = time.Now()
		}
	}
	return ctx.Err()
}

// mayGoOn is the check that lasts as long as the dump.
func (d *dumper) mayGoOn(ctx context.Context) error {
	if err := renewLease(); err != nil {
		return err
	}
	if upstream, err := d.upstream(ctx); err != nil {
		return fmt.Errorf("the standby has stopped answering: %w", err)
	} else if upstream != d.primary {
		return errRoles
	}
	if !onDataDisk(d.To) {
		return nil
	}
	return d.checkSpace()
}

// upstream is empty on a node that is fenced or promoted.
func (d *dumper) upstream(ctx context.Context) (string, error) {
	var conninfo string
	err := d.ask(ctx, `SELECT CASE WHEN pg_is_in_recovery() THEN current_setting('primary_conninfo') ELSE '' END`, &conninfo)
	return postgres.UpstreamOf(d.config, conninfo), err
}

func (d *dumper) checkSpace() error {
	if err := disk.CheckFreeSpace(paths.DataDisk); err != nil {
		return fmt.Errorf("%w: remove old dumps on %s, grow the disk, or name another with --to", err, d.config.Self)
	}
	return nil
}

// onDataDisk errs on the side of yes.
func onDataDisk(path string) bool {
	var own, data syscall.Stat_t
	return errors.Join(syscall.Stat(path, &own), syscall.Stat(paths.DataDisk, &data)) != nil || own.Dev == data.Dev
}
