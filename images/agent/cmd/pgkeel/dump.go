package main

import (
	"context"
	"flag"
	"log"
	"path/filepath"
	"runtime"

	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/model/job"
	"pgkeel/agent/internal/ops/dump"
	"pgkeel/agent/internal/ops/jobs"
)

func makeDump(ctx context.Context, args []string) error {
	var options dump.Options
	err := parse(args, 0, func(f *flag.FlagSet) {
		f.StringVar(&options.To, "to", paths.Dumps, "the `folder` on the standby; old dumps are removed only from the default")
		f.IntVar(&options.Jobs, "jobs", runtime.NumCPU(), "how many tables are read at once")
		f.Int64Var(&options.MaxLagMB, "max-lag-mb", 1024, "how much WAL may pile up if replay has to pause; a failover waits for its replay")
	})
	if err != nil {
		return err
	}
	if options.To = filepath.Clean(options.To); !filepath.IsAbs(options.To) || options.Jobs < 1 || options.MaxLagMB < 1 {
		log.Print("pgkeel dump: --to takes an absolute path, and --jobs and --max-lag-mb a number from 1")
		return exitError(exitUsage)
	}
	config, err := jobs.Become()
	if err != nil {
		return err
	}
	standby, err := pickStandby(ctx, config)
	if err != nil {
		return err
	}
	if standby != config.Self {
		return handTo(ctx, standby)
	}
	return jobs.Run(ctx, job.Dump, func(ctx context.Context) (string, error) { return dump.Run(ctx, config, options) })
}
