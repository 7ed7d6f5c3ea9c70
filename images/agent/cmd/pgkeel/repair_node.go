package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"time"

	"pgkeel/agent/internal/host/disk"
	"pgkeel/agent/internal/model/action"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/observe/status"
	"pgkeel/agent/internal/ops/jobs"
	"pgkeel/agent/internal/ops/repair"
	"pgkeel/agent/internal/ops/verify"
)

// standstill is how long a node may wait for its turn, or keep failing, before the repair gives up.
const standstill = 3 * time.Minute

var means = map[action.Name]string{
	action.RepairPages:  "fetching clean pages, which go in during a restart",
	action.Clone:        "cloning the primary, since single pages cannot repair this",
	action.Reinitialize: "starting from an empty database, which the data nodes' record fills again",
}

// repairNode is one node's step of a repair.
func repairNode(ctx context.Context, args []string) error {
	if err := parse(args, 1, nil); err != nil {
		return err
	}
	config, err := jobs.Become()
	if err != nil {
		return err
	}
	release, err := jobs.Lock("repair")
	if err != nil {
		return err
	}
	defer release()
	how := action.Name(args[0])
	found, err := disk.Load[verify.Report](lastScan)
	if err != nil {
		return err
	} else if len(found.Damage) == 0 || means[how] == "" || config.IsWitness() != (how == action.Reinitialize) {
		return fmt.Errorf("%s knows of no damage that calls for %q: run `pgkeel repair`", config.Self, how)
	}

	log.Printf("%s: %s.", config.Self, means[how])
	var order repair.Order
	for _, damage := range found.Damage {
		order.Files = append(order.Files, damage.File)
	}
	if how == action.RepairPages {
		now, err := awaitService(ctx, config) // it may have been the primary until now
		if err != nil {
			return err
		}
		if order.Patches, err = repair.Patches(ctx, config, now.Primary, found.Damage); err != nil {
			return err
		}
	}
	earlier := len(repair.Quarantined())
	if err := errors.Join(order.Place(how), os.Remove(lastScan)); err != nil {
		return err
	}
	_, err = awaitService(ctx, config)
	if err := errors.Join(err, repair.Withdraw(how), repair.Failure()); err != nil {
		return err
	}
	fmt.Printf("%s is back in service.\n", config.Self)
	if kept := repair.Quarantined(); len(kept) > earlier {
		fmt.Printf("%s keeps its damaged files in %s.\n", config.Self, kept[len(kept)-1])
	}
	return nil
}

// awaitService waits until this node has no order left and is at work, and shows what it does meanwhile.
func awaitService(ctx context.Context, c spec.Config) (status.Report, error) {
	const forever = 365 * 24 * time.Hour // a clone takes as long as it takes
	var shown progress
	var own []string
	var ordered action.Name
	var done bool
	moving := time.Now()
	report, err := watchStatus(ctx, forever, func(report status.Report, err error) bool {
		state := report.StateOf(c.Self)
		if err == nil {
			shown.show(status.Report{Status: status.Status{Nodes: []status.Node{{Name: c.Self, State: state}}}})
			own = slices.DeleteFunc(report.Problems, func(problem string) bool { return !strings.HasPrefix(problem, c.Self) })
		} else {
			own = []string{err.Error()}
		}
		says := func(words string) bool { return strings.Contains(strings.Join(own, "\n"), words) }
		// The status may be older than the order's end, so that must have been seen the time before.
		was := ordered
		ordered = repair.Ordered()
		done = was == "" && ordered == "" && !says("maintenance token") &&
			(state == status.Ready || state == status.Streaming && (c.IsReplica(c.Self) || slices.Contains(report.Sync, c.Self)))
		if status.Busy(state) && !says("cannot carry out") {
			moving = time.Now()
		}
		return done || time.Since(moving) > standstill
	})
	if err == nil && !done {
		err = fmt.Errorf("%s has made no progress in %s: %s", c.Self, standstill, strings.Join(own, " "))
	}
	return report, err
}
