package main

import (
	"context"
	"errors"
	"flag"

	"pgkeel/agent/internal/ops/jobs"
)

func cutover(ctx context.Context, args []string) error {
	var check, back, force bool
	if err := parse(args, 0, func(f *flag.FlagSet) {
		f.BoolVar(&check, "check", false, "change nothing, and name all that would go wrong")
		f.BoolVar(&back, "back", false, "give the writes back to the source of import_from")
		f.BoolVar(&force, "force", false, "go on in spite of what the check names")
	}); err != nil {
		return err
	}
	c, err := jobs.Become()
	switch {
	case err != nil:
		return err
	case c.ImportFrom != nil:
		return onPrimary(ctx, c, func() error { return cutoverImport(ctx, c, check, back, force) })
	case back:
		return errors.New("--back is for import_from. The way back from a standby cluster is another one: see the manual")
	default:
		return cutoverStandby(ctx, c, check, force)
	}
}
