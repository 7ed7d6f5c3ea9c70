package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"reflect"
	"slices"
	"time"

	"pgkeel/agent/internal/host/specfile"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/ops/install"
	"pgkeel/agent/internal/service/postgres"
)

// exitRefused is EX_DATAERR. It tells Terraform that another try would not help.
const exitRefused = 65

func configure(ctx context.Context, args []string) error {
	if err := parse(args, 0, nil); err != nil {
		return err
	}
	var delivery spec.Delivery
	if err := json.NewDecoder(os.Stdin).Decode(&delivery); err != nil {
		return fmt.Errorf("standard input: %w", err)
	}
	if err := lockAndRestore(ctx); err != nil {
		return err
	}
	current, err := specfile.Load()
	if err != nil {
		return err
	}
	kept, err := install.Kept()
	if err != nil {
		return err
	}
	// It has to count as the later one even if a clock has been ahead.
	if delivery.Pushed = time.Now(); !delivery.Pushed.After(kept.Pushed) {
		delivery.Pushed = kept.Pushed.Add(time.Minute)
	}
	return accept(ctx, current, kept, delivery)
}

// accept keeps a delivery that changes nothing too: its time may overrule a change that a peer took.
func accept(ctx context.Context, current spec.Config, kept, delivery spec.Delivery) error {
	next, err := spec.Parse(current.Self, delivery.Spec, delivery.Secrets)
	if err != nil {
		return refuse(current.Self, err)
	}
	// A new machine has its settings from cloud-init, and nobody has tried them.
	if err := prepare(ctx, current, next, kept.Pushed.IsZero()); err != nil {
		return err
	}
	if err := install.Keep(ctx, delivery); err != nil || reflect.DeepEqual(next, current) {
		return err
	}
	log.Printf("%s has a new spec.", current.Self)
	return install.Configuration(ctx, delivery.Spec, delivery.Secrets)
}

// prepare refuses what the node cannot take over, and does what the agent has no right to do.
func prepare(ctx context.Context, current, next spec.Config, untried bool) error {
	err := errors.Join(current.CheckChange(next), install.CheckFollow(current, next))
	changed := !maps.Equal(current.Settings, next.Settings)
	if err == nil && (changed || !slices.Equal(current.Replicas(), next.Replicas())) {
		err = postgres.CheckNeeds(ctx, current, next)
	}
	if err == nil && len(next.Settings) > 0 && (untried || changed) {
		err = postgres.TrySettings(ctx, current, next)
	}
	if err != nil {
		return refuse(current.Self, err)
	}
	if next.Node().DiskGB > current.Node().DiskGB {
		return install.GrowDisk(ctx, next.Node().DiskGB)
	}
	return nil
}

func refuse(node string, why error) error {
	log.Printf("%s keeps its configuration: %v", node, why)
	return exitError(exitRefused)
}
