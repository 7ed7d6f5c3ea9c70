package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"sync"
	"syscall"

	"pgkeel/agent/internal/host/disk"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/model/job"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/ops/jobs"
	"pgkeel/agent/internal/ops/verify"
)

// lastScan is what this node's part of a repair works from.
const lastScan = paths.Run + "/scan.json"

func verifyCluster(ctx context.Context, args []string) error {
	if err := parse(args, 0, nil); err != nil {
		return err
	}
	config, err := becomeVerifier()
	if err != nil {
		return err
	}
	return jobs.Run(ctx, job.Verify, func(ctx context.Context) (string, error) {
		return verify.Verdict(scanAll(ctx, config))
	})
}

func becomeVerifier() (spec.Config, error) {
	config, err := jobs.Become()
	if err == nil && isFollowing() {
		err = errFollowing
	} else if err == nil && !config.DataChecksums {
		err = errors.New("data_checksums is off, so nothing tells a damaged page from a sound one: set data_checksums = true, and apply")
	}
	return config, err
}

// scanAll has all nodes read their pages at once, and prints what each finds.
func scanAll(ctx context.Context, c spec.Config) []verify.Report {
	log.Print("Reading every page of every node.")
	reports := make([]verify.Report, len(c.Names()))
	var scans sync.WaitGroup
	for i, node := range c.Names() {
		scans.Go(func() {
			var output bytes.Buffer
			scan, err := pgkeelOn(ctx, c, node, "scan")
			if err == nil {
				scan.Stdout = &output
				err = scan.Run()
			}
			if err == nil {
				err = json.Unmarshal(output.Bytes(), &reports[i])
			}
			if err != nil {
				reports[i] = verify.Report{Node: node, Unchecked: fmt.Sprintf("it is out of reach, or its scan broke off (%v)", err)}
			}
		})
	}
	scans.Wait()
	for _, report := range reports {
		if report.Clean() {
			fmt.Printf("%s: no damage in %d MB.\n", report.Node, report.Bytes>>20)
		}
		for _, finding := range report.Findings() {
			if ctx.Err() == nil {
				fmt.Println(finding)
			}
		}
	}
	return reports
}

// pgkeelOn is job.On for any node, this one included.
func pgkeelOn(ctx context.Context, c spec.Config, node string, args ...string) (*exec.Cmd, error) {
	if node != c.Self {
		return jobs.On(ctx, node, args...)
	}
	local := exec.CommandContext(ctx, paths.Program, args...)
	local.Stdout, local.Stderr = os.Stdout, os.Stderr
	local.Cancel = func() error { return local.Process.Signal(syscall.SIGTERM) }
	return local, nil
}

func scanNode(ctx context.Context, args []string) error {
	if err := parse(args, 0, nil); err != nil {
		return err
	}
	config, err := jobs.Become()
	if err != nil {
		return err
	}
	report := verify.Scan(ctx, config)
	if ctx.Err() != nil {
		return exitError(1) // the caller has gone, or says so itself
	}
	return errors.Join(disk.Save(lastScan, report), json.NewEncoder(os.Stdout).Encode(report))
}
