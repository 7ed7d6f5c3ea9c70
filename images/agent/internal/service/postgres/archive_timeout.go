package postgres

import (
	"os"

	"pgkeel/agent/internal/host/conf"
	"pgkeel/agent/internal/host/paths"
)

const archiveTimeoutOff = paths.Run + "/archive-timeout-off"

// SuspendArchiveTimeout is for while the repository takes no WAL. A segment that is cut short takes as much
// room as a full one, so even an idle cluster would soon have to drop WAL.
func SuspendArchiveTimeout(suspended bool) error {
	if !suspended {
		return os.RemoveAll(archiveTimeoutOff)
	}
	_, err := conf.Files{archiveTimeoutOff: ""}.Write()
	return err
}

func archiveTimeoutIsSuspended() bool {
	_, err := os.Stat(archiveTimeoutOff)
	return err == nil
}
