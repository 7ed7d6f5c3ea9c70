package daemon

import (
	"context"
	"errors"
	"fmt"
	"time"

	"pgkeel/agent/internal/host/disk"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/ops/repair"
)

// watchDisk writes to the data disk, since a hung one shows in nothing that the main loop reads.
func (a *agent) watchDisk(ctx context.Context) {
	const work, every, full = "rely on the data disk", 5 * time.Second, 0.9
	for ; ctx.Err() == nil; time.Sleep(every) {
		hung := time.AfterFunc(every, func() { a.faults.note(work, errors.New("a write to it hangs")) })
		err := disk.Save(paths.DataDisk+"/probe.json", time.Now())
		hung.Stop()
		used, statErr := disk.Used(paths.DataDisk)
		if err = errors.Join(err, statErr); used >= full {
			err = fmt.Errorf("it is %.0f %% full", used*100)
		}
		a.faults.note(work, err)

		var kept []string
		if len(repair.Quarantined()) > 0 {
			kept = []string{"Damaged files are kept in " + paths.Damaged + ". Remove them once the cause is known."}
		}
		a.faults.warn("damage", kept...)
	}
}
