package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/ops/datadir"
	"pgkeel/agent/internal/ops/jobs"
)

func keptCopies(ctx context.Context, args []string) error {
	var name, database, scratch string
	err := parse(args, 0, func(f *flag.FlagSet) {
		f.StringVar(&name, "read", "", "run psql on a duplicate of the copy with this `name`")
		f.StringVar(&database, "database", "postgres", "the `database` that psql starts in")
		f.StringVar(&scratch, "scratch", paths.DataDisk, "the `folder` for the duplicate, which is removed afterwards")
	})
	if err != nil {
		return err
	}
	if !filepath.IsAbs(scratch) {
		log.Print("pgkeel kept: --scratch takes an absolute path")
		return exitError(exitUsage)
	}
	config, err := jobs.Become()
	if err != nil {
		return err
	}
	copies := datadir.Kept()
	for _, kept := range copies {
		if name == "" {
			fmt.Printf("%s  %s\n", kept.Name(), kept.Why)
		} else if name == kept.Name() || filepath.Clean(name) == kept.Dir {
			return readKept(ctx, kept, database, scratch)
		}
	}
	switch {
	case name != "":
		return fmt.Errorf("%s keeps no copy named %q; `pgkeel kept` lists them", config.Self, name)
	case len(copies) == 0:
		log.Printf("%s keeps no copy.", config.Self)
	default:
		log.Printf("Read one with `sudo pgkeel kept --read NAME --database DATABASE`. Remove it with `sudo rm -r %s/NAME`.", paths.Kept)
	}
	return nil
}

func readKept(ctx context.Context, kept datadir.KeptCopy, database, scratch string) error {
	release, err := jobs.Lock("reading")
	if err != nil {
		return errors.New("a kept copy is being read on this node already")
	}
	defer release()
	return kept.Read(ctx, scratch, func(sockets string) error {
		// psql keeps the terminal, and takes Ctrl-C itself. The variables also lead `\! pg_dump` to this server.
		psql := exec.CommandContext(context.WithoutCancel(ctx), paths.PostgreSQL+"/psql", "--no-psqlrc")
		psql.Env = append(os.Environ(), "PGHOST="+sockets, "PGDATABASE="+database)
		psql.Stdin, psql.Stdout, psql.Stderr = os.Stdin, os.Stdout, os.Stderr
		if err := psql.Run(); err != nil {
			return fmt.Errorf("psql: %w", err)
		}
		return nil
	})
}

func copyPrimary(ctx context.Context, args []string) error {
	if err := parse(args, 0, nil); err != nil {
		return err
	}
	config, err := jobs.Become()
	if err != nil {
		return err
	}
	return datadir.Copy(ctx, config)
}
