package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"slices"
	"time"

	"pgkeel/agent/internal/model/action"
	"pgkeel/agent/internal/model/job"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/ops/jobs"
	"pgkeel/agent/internal/ops/repair"
	"pgkeel/agent/internal/ops/verify"
)

// repairCluster counts as a verify, which it begins and ends with, so its outcome clears that alert.
func repairCluster(ctx context.Context, args []string) error {
	var mayBlock bool
	err := parse(args, 0, func(f *flag.FlagSet) {
		f.BoolVar(&mayBlock, "block-commits", false, "clone the only standby although durability is strict")
	})
	if err != nil {
		return err
	}
	config, err := becomeVerifier()
	if err != nil {
		return err
	}
	err = jobs.Run(ctx, job.Verify, func(ctx context.Context) (string, error) {
		reports := scanAll(ctx, config)
		steps, err := planRepair(ctx, config, reports, mayBlock)
		if err != nil {
			return "", fmt.Errorf("no repair: %w", err)
		} else if len(steps) == 0 {
			return verify.Verdict(reports)
		}
		for _, step := range steps {
			if err := takeStep(ctx, config, step); err != nil {
				_, found := verify.Verdict(reports)
				return "", fmt.Errorf("the repair stopped, since its step %q failed on %s (%w). Before it:\n%w", step.Do, step.Node, err, found)
			}
		}
		return verify.Verdict(scanAll(ctx, config))
	})
	if err != nil && ctx.Err() != nil {
		return errors.New("the repair was interrupted. What a node has begun, it finishes; run the repair again for the rest")
	}
	return err
}

func planRepair(ctx context.Context, c spec.Config, reports []verify.Report, mayBlock bool) ([]repair.Step, error) {
	now, err := getStatus(ctx)
	if err != nil {
		return nil, err
	}
	steps, err := repair.Plan(c.Spec, now.Status, reports)
	blocks := c.Strict() && len(c.DataNodes()) == 2 && now.Writable &&
		slices.ContainsFunc(steps, func(step repair.Step) bool { return step.Do == action.Clone && !c.IsReplica(step.Node) })
	if blocks && !mayBlock {
		return nil, errors.New("this damage takes a clone, and since durability is strict, commits would wait until that is done: " +
			"to accept this, run `sudo pgkeel repair --block-commits`")
	}
	return steps, err
}

func takeStep(ctx context.Context, c spec.Config, step repair.Step) error {
	if step.Do == repair.TakeOver {
		log.Printf("The primary is damaged, so %s takes over.", step.Node)
		err := switchover(ctx, []string{"--to", step.Node})
		// A standby that has just been repaired may need a moment to count as keeping up.
		for retries := 2; err != nil && ctx.Err() == nil && retries > 0; retries-- {
			log.Printf("Trying again: %v", err)
			time.Sleep(c.Timing().Grace())
			err = switchover(ctx, []string{"--to", step.Node})
		}
		return err
	}
	remote, err := pgkeelOn(ctx, c, step.Node, "mend", string(step.Do))
	if err != nil {
		return err
	}
	return remote.Run()
}
