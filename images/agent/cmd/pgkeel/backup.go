package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os/signal"
	"syscall"

	"pgkeel/agent/internal/host/disk"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/host/specfile"
	"pgkeel/agent/internal/model/job"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/observe/status"
	"pgkeel/agent/internal/ops/backup"
	"pgkeel/agent/internal/ops/jobs"
)

func takeBackup(ctx context.Context, args []string) error {
	var full, list, walOnly bool
	err := parse(args, 0, func(f *flag.FlagSet) {
		f.BoolVar(&full, "full", false, "copy all, though a recent full backup exists")
		f.BoolVar(&list, "list", false, "only list the backups")
		f.BoolVar(&walOnly, "wal", false, "only wait until all commits so far are in the archive")
	})
	if err != nil {
		return err
	}
	config, repository, primary, err := openRepository()
	switch {
	case walOnly && errors.Is(err, errFollowing):
		fmt.Println("A standby cluster has no commits of its own to archive.")
		return nil
	case err != nil:
		return err
	case list:
		table, err := repository.List(ctx)
		fmt.Print(table)
		return err
	}
	// The agent need not answer for a backup to be taken.
	cluster, _ := getStatus(ctx)
	switch node := backupNode(config, cluster); {
	case node != config.Self:
		err := handTo(ctx, node)
		if _, ran := errors.AsType[exitError](err); err != nil && !ran && config.Backup.S3 == nil {
			return fmt.Errorf("%w. The repository is on its disk: bring it back, or set backup.s3", err)
		}
		return err
	case walOnly:
		if err := repository.Flush(ctx, primary, tell); err != nil {
			return err
		}
		fmt.Printf("All commits so far are in %s.\n", repository)
		return nil
	}
	if drill := cluster.Jobs[job.Drill]; backup.FoundDamage(drill) && cluster.Jobs[job.Backup].Succeeded.Before(drill.Ended()) {
		full = true
	}
	return jobs.Run(ctx, job.Backup, func(ctx context.Context) (string, error) { return repository.Take(ctx, primary, full, tell) })
}

// backupNode is the witness, unless that is down and the repository is not.
func backupNode(c spec.Config, cluster status.Report) string {
	if !c.IsWitness() && c.Backup.S3 != nil && cluster.StateOf(c.Witness()) == status.Unreachable {
		return cluster.Primary
	}
	return c.Witness()
}

func drill(ctx context.Context, args []string) error {
	if err := parse(args, 0, nil); err != nil {
		return err
	}
	config, repository, primary, err := openRepository()
	if err != nil {
		return err
	}
	standby, err := pickStandby(ctx, config)
	if err != nil {
		return err
	} else if standby != config.Self {
		return handTo(ctx, standby)
	}
	backUp := func() error {
		// The primary hands it on, if the witness is there.
		remote, err := jobs.On(ctx, primary, "backup")
		if err != nil {
			return err
		}
		return remote.Run()
	}
	return jobs.Run(ctx, job.Drill, func(ctx context.Context) (string, error) { return repository.Drill(ctx, primary, backUp, tell) })
}

func tell(progress string) { log.Print(progress) }

var errFollowing = errors.New("this is a standby cluster, which has no primary and runs no jobs until `pgkeel cutover`: run this on its source")

func isFollowing() bool {
	following, _ := disk.Load[report.FollowState](paths.Following) // a damaged file is the agent's to deal with
	return following.Joined && !following.Ended
}

func openRepository() (config spec.Config, repository backup.Repository, primary string, err error) {
	if config, err = jobs.Become(); err != nil {
		return config, repository, "", err
	}
	state, err := disk.Load[report.State](paths.State)
	switch {
	case isFollowing():
		err = errFollowing
	case !config.Backup.Enabled:
		err = errors.New("backups are off: apply with backup.enabled = true")
	case err == nil && state.Record.SystemID == "":
		err = errors.New("the cluster has no data yet; see `pgkeel status`")
	}
	return config, backup.Own(config, state.Record.SystemID, state.Record.Forced), state.Record.Primary, err
}

// exitAtOnce is above 125, which has PostgreSQL's archiver end without another try.
const exitAtOnce = 126

func pushWAL(ctx context.Context, args []string) error {
	if err := parse(args, 1, nil); err != nil {
		return err
	}
	// An immediate shutdown sends this, and Go would print its stacks.
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGQUIT)
	defer stop()
	config, err := specfile.Load()
	if err != nil {
		return err
	}
	if err = backup.Push(ctx, config, args[0]); errors.Is(err, backup.ErrLeft) {
		log.Printf("%s: %v", args[0], err)
		return exitError(exitAtOnce)
	}
	return err
}

func fetchWAL(ctx context.Context, args []string) error {
	if err := parse(args, 2, nil); err != nil {
		return err
	}
	err := backup.Fetch(ctx, args[0], args[1])
	if errors.Is(err, backup.ErrNotOffered) {
		return exitError(1)
	}
	return err
}
