package main

import (
	"context"
	"errors"
	"flag"
	"fmt"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/ops/provision"
)

// retire is the source's half of a planned cutover to its standby cluster.
func retire(ctx context.Context, args []string) error {
	var cancel, force, yes bool
	err := parse(args, 0, func(f *flag.FlagSet) {
		f.BoolVar(&cancel, "cancel", false, "let the clients in again; never after the standby cluster's cutover")
		f.BoolVar(&force, "force", false, "shut the clients out without archiving the last commit, as when the bucket is lost")
		f.BoolVar(&yes, "yes", false, "do not ask")
	})
	if err != nil {
		return err
	} else if cancel && force {
		return errors.New("--cancel has no --force: a standby cluster has to learn of it through the archive")
	}
	config, repository, primary, err := openRepository()
	switch {
	case err != nil:
		return err
	case config.Backup.S3 == nil:
		return errors.New("no standby cluster can follow this one, since its backups are not in a bucket")
	case !yes && !confirmRetire(ctx, config.Name, cancel):
		return errors.New("not confirmed; nothing was changed")
	}
	onPrimary := func(work func(context.Context, *pgx.Conn) error) error {
		return session.Node(config, primary).Once(ctx, work)
	}
	flush := func() error { return repository.Flush(ctx, primary, tell) }

	if cancel {
		// A standby cluster must not go on believing that it has every commit.
		for _, step := range []func() error{func() error { return onPrimary(provision.Unretire) }, flush, func() error { return onPrimary(provision.Reopen) }} {
			if err := step(); err != nil {
				return fmt.Errorf("clients are still shut out; run this again: %w", err)
			}
		}
		fmt.Printf("%s takes clients again.\n", config.Name)
		return nil
	}
	if err := shutOut(func() error { return onPrimary(provision.Retire) }, flush, force); err != nil {
		return err
	}
	if force {
		fmt.Printf("%s takes no clients any more. Its last commits may be missing from %s.\n", config.Name, repository)
	} else {
		fmt.Printf("%s takes no clients any more, and all its commits are in %s. Run `sudo pgkeel cutover` on its standby cluster.\n", config.Name, repository)
	}
	return nil
}

func shutOut(closeDatabases, flush func() error, force bool) error {
	if force {
		flush = func() error { return nil }
	}
	if err := flush(); err != nil {
		return fmt.Errorf("nothing has changed, since archiving does not work (--force shuts the clients out all the same): %w", err)
	}
	err := closeDatabases()
	if err == nil {
		err = flush()
	}
	if err != nil {
		return fmt.Errorf("clients may be shut out already; run this again, or with --cancel: %w", err)
	}
	return nil
}

func confirmRetire(ctx context.Context, name string, cancel bool) bool {
	if cancel {
		fmt.Println("This lets clients in again. If a standby cluster has had its cutover, two clusters then take writes.")
	} else {
		fmt.Println("This ends the sessions of all clients, and lets none in any more.")
	}
	fmt.Printf("Type the cluster's name, %s, to go on: ", name)
	return readLine(ctx) == name
}
