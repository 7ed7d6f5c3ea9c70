package datadir

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"pgkeel/agent/internal/host/disk"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/host/systemd"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/service/repmgr"
)

const (
	// copier is a unit of its own, since each change of the spec restarts the agent.
	copier    systemd.Unit = "pgkeel-clone.service"
	orderFile              = paths.Run + "/clone.json"
)

// copyOrder is what the agent asks of the copier, which adds the outcome.
type copyOrder struct {
	// Label tells this clone from one of another primary, or for another reason.
	Label, Primary string
	Detours        map[string]string

	Done    bool
	Failure string
}

func startCopy(ctx context.Context, order copyOrder) error {
	if err := disk.Save(orderFile, order); err != nil {
		return err
	}
	return copier.Start(ctx)
}

func cancelCopy(ctx context.Context) error {
	if err := copier.Stop(ctx); err != nil {
		return err
	}
	return os.RemoveAll(orderFile)
}

// copyIsUnderWay also holds for one that has succeeded while no agent looked.
func copyIsUnderWay(ctx context.Context, label string) bool {
	up, _ := copier.Up(ctx) // in doubt, a new copy is safe
	order, _ := disk.Load[copyOrder](orderFile)
	return order.Label == label && exists(cloning) && (up || order.Done)
}

func awaitCopy(ctx context.Context) (order copyOrder, err error) {
	for up := true; up; time.Sleep(50 * time.Millisecond) {
		if up, err = copier.Up(ctx); err != nil {
			return order, err
		}
	}
	switch order, err = disk.Load[copyOrder](orderFile); {
	case err != nil || order.Done:
		return order, err
	case order.Failure != "":
		return order, errors.New(order.Failure)
	default:
		return order, fmt.Errorf("the copying was cut short; see `journalctl -u %s`", copier)
	}
}

// Copy is the copier's work.
func Copy(ctx context.Context, c spec.Config) error {
	order, err := disk.Load[copyOrder](orderFile)
	if err != nil {
		return err
	} else if order.Label == "" || order.Done || !exists(cloning) || exists(paths.Data) {
		return errors.New("the agent has not asked for a clone")
	}
	err = repmgr.Clone(ctx, c, order.Primary, order.Label, order.Detours)
	if order.Done = err == nil; err != nil {
		order.Failure = err.Error()
	}
	return errors.Join(err, disk.Save(orderFile, order))
}
