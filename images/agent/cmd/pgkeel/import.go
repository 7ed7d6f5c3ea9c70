package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"

	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/ops/importing"
	"pgkeel/agent/internal/ops/jobs"
)

func onPrimary(ctx context.Context, c spec.Config, work func() error) error {
	report, err := getStatus(ctx)
	switch {
	case err != nil:
		return err
	case !report.Writable:
		return errors.New("this takes a primary that can commit, and there is none; see `pgkeel status`")
	case report.Primary != c.Self:
		return handTo(ctx, report.Primary)
	default:
		return work()
	}
}

func cutoverImport(ctx context.Context, c spec.Config, check, back, force bool) error {
	old, next := "the source", "this cluster"
	if back {
		old, next = next, old
	}
	cutover, err := importing.NewCutover(ctx, c, back)
	if err != nil {
		return err
	}
	defer cutover.Close(ctx)

	hindrances, err := cutover.Check(ctx)
	if len(hindrances) > 0 {
		fmt.Printf("In the way of a cutover to %s:\n", next)
	}
	for _, hindrance := range hindrances {
		fmt.Println("  -", hindrance)
	}
	switch fatal := slices.ContainsFunc(hindrances, func(h importing.Hindrance) bool { return h.Fatal }); {
	case err != nil:
		return err
	case fatal || len(hindrances) > 0 && check:
		return exitError(1)
	case len(hindrances) > 0 && !force:
		return errors.New("nothing has changed. Mend the above, or accept it with --force")
	case check:
		fmt.Printf("Nothing is in the way of a cutover to %s.\n", next)
	default:
		paused, err := cutover.Run(ctx, force)
		if err != nil {
			return err
		}
		if paused == 0 {
			fmt.Printf("The writes go to %s already.\n", next)
		} else {
			fmt.Printf("The writes now go to %s, after a pause of %.2f s. Their changes flow to %s.\n", next, paused.Seconds(), old)
		}
	}
	if cutover.Forwards() {
		fmt.Printf("The poolers of %s forward the clients of read_write and read_only. All others must move to %s.\n", old, next)
	} else {
		fmt.Printf("The clients of %s are not forwarded, and must move to %s.\n", old, next)
	}
	return nil
}

func restartImport(ctx context.Context, args []string) error {
	var database string
	if err := parse(args, 0, func(f *flag.FlagSet) { f.StringVar(&database, "restart", "", "the `database` to drop and copy again") }); err != nil {
		return err
	}
	c, err := jobs.Become()
	switch {
	case err != nil:
		return err
	case c.ImportFrom == nil:
		return errors.New("this cluster has no import_from")
	case !slices.Contains(c.ImportFrom.Databases, database):
		return fmt.Errorf("give --restart one of the imported databases: %q", c.ImportFrom.Databases)
	}
	return onPrimary(ctx, c, func() error {
		if err := importing.Restart(ctx, c, database); err != nil {
			return err
		}
		fmt.Printf("The copy of %q starts over; see `pgkeel status`.\n", database)
		return nil
	})
}
