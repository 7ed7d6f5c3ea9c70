package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http"
	"slices"
	"strings"
	"time"

	"pgkeel/agent/internal/host/specfile"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/observe/status"
	"pgkeel/agent/internal/service/keepalived"
	"pgkeel/agent/internal/service/pgbouncer"
)

func drain(ctx context.Context, args []string) error {
	var cancel, onlyReplica bool
	var timeout time.Duration
	err := parse(args, 0, func(f *flag.FlagSet) {
		f.BoolVar(&cancel, "cancel", false, "put the node back to work")
		f.BoolVar(&onlyReplica, "only-read-replica", false, "do nothing on a data node or the witness")
		f.DurationVar(&timeout, "timeout", 5*time.Minute, "when to give up")
	})
	if err != nil {
		return err
	}
	if cancel {
		_, err := ask(ctx, http.MethodPost, "drain/cancel")
		return err
	}
	config, err := specfile.Load()
	if err != nil || onlyReplica && !config.IsReplica(config.Self) {
		return err
	}

	asked := false
	report, err := watchStatus(ctx, timeout, func(report status.Report, err error) bool {
		// A data node waits for its turn by itself. Without the witness nothing can be recorded.
		if !asked && err == nil && (!config.IsWitness() || report.Spares(config.Self)) {
			_, err := ask(ctx, http.MethodPost, "drain")
			asked = err == nil
		}
		return report.StateOf(config.Self) == status.Drained && !takesClients(ctx, config)
	})
	if err != nil {
		// An interrupted command leaves nothing behind either.
		_, cancelErr := ask(context.WithoutCancel(ctx), http.MethodPost, "drain/cancel")
		log.Printf("%s is not drained, and goes on working:\n  - %s", config.Self, strings.Join(report.Problems, "\n  - "))
		return errors.Join(err, cancelErr)
	}
	if report.Following != nil {
		fmt.Printf("%s is drained.\n", config.Self)
	} else {
		fmt.Printf("%s is drained, and %s is the primary.\n", config.Self, report.Primary)
	}
	return nil
}

// takesClients is true until the floating address has left or, where there is none, the poolers have closed.
func takesClients(ctx context.Context, config spec.Config) bool {
	if config.Endpoint.Floating {
		return keepalived.Holds(config)
	}
	return slices.ContainsFunc(slices.Concat(pgbouncer.Writers, pgbouncer.Readers), func(name string) bool {
		up, err := pgbouncer.Daemon(name).Up(ctx)
		return up || err != nil
	})
}
