package postgres

import (
	"context"
	"errors"
	"os"
	"syscall"

	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/wal"
	"pgkeel/agent/internal/service/postgres/walfile"
)

const walDirectory = paths.Data + "/pg_wal"

// InspectWAL reads the WAL that the server has yet to replay, or that it would replay if it started now.
func (*Server) InspectWAL(ctx context.Context, server report.Server) (wal.Extent, error) {
	from, checkpoint := server.Replayed, wal.LSN(0)
	if server.Phase != report.Running {
		var err error
		if from, checkpoint, err = recoveryStart(ctx); err != nil {
			return wal.Extent{}, err
		}
	}
	extent, err := walfile.New(walDirectory, server.Log, server.SystemID).Read(ctx, from)
	if errors.Is(err, syscall.EIO) || err == nil && extent.End.LSN <= checkpoint {
		extent.Damaged, err = true, nil
	}
	return extent, err
}

// recoveryStart also returns the checkpoint record that the WAL is known to hold, if any.
func recoveryStart(ctx context.Context) (from, checkpoint wal.LSN, err error) {
	label, _ := os.ReadFile(paths.Data + "/backup_label") // only a copy that has never started has one
	if match := replayStart.FindSubmatch(label); match != nil {
		from, err = wal.ParseLSN(string(match[1]))
		return from, 0, err
	}
	control, err := readControl(ctx)
	if err != nil {
		return 0, 0, err
	}
	from, fromErr := wal.ParseLSN(control["Latest checkpoint's REDO location"])
	checkpoint, err = wal.ParseLSN(control["Latest checkpoint location"])
	return from, checkpoint, errors.Join(fromErr, err)
}

// replayIsBroken tells damage from the first part of a record, which also leaves replay short of the flushed position.
func replayIsBroken(ctx context.Context, server report.Server) (bool, error) {
	if !server.ReplayDone || server.Replayed >= server.Flushed {
		return false, nil
	}
	extent, err := walfile.New(walDirectory, server.Log, server.SystemID).Read(ctx, server.Replayed)
	return !walfile.EndsCleanlyAt(extent, server.Flushed), err
}
