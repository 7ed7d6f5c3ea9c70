package postgres

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"

	"pgkeel/agent/internal/host/conf"
	"pgkeel/agent/internal/host/disk"
	"pgkeel/agent/internal/host/paths"
)

const (
	// mainConfig is the data directory's postgresql.conf. Clones and rewinds copy it, so it must hold nothing of one node.
	mainConfig    = conf.Header + "include '" + configFile + "'\n"
	standbySignal = paths.Data + "/standby.signal"
)

// RestoreConfig makes the data directory lead to the rendered settings, without which a server would wait for no standby.
func RestoreConfig() error {
	const file, auto = paths.Data + "/postgresql.conf", paths.Data + "/postgresql.auto.conf"
	if _, err := os.Stat(paths.Data + "/PG_VERSION"); err != nil {
		return nil //nolint:nilerr // there is no data, or a clone is to replace it
	}
	if _, err := disk.ReadFile(auto); errors.Is(err, disk.ErrDamaged) {
		if err := disk.SetAside(auto, err); err != nil {
			return err
		}
	}
	if found, _ := disk.ReadFile(file); string(found) == mainConfig {
		return nil
	}
	if err := disk.SetAside(file, fmt.Errorf("%s is not as it was rendered", file)); err != nil {
		return err
	}
	_, err := conf.Files{file: mainConfig}.Write()
	return err
}

// HasStandbySignal reports whether the server would start as a standby, and could remove that file when it is promoted.
func HasStandbySignal() bool {
	info, err := os.Stat(standbySignal)
	return err == nil && info.Mode().IsRegular()
}

// RestoreStandbySignal is for data that should be a standby's. It does nothing unless the files
// show a recovery that no promotion has begun to end.
func RestoreStandbySignal(ctx context.Context) error {
	control, err := readControl(ctx)
	if err != nil || control["Database cluster state"] != "in archive recovery" && control["Database cluster state"] != "shut down in recovery" {
		return err
	}
	own, err := ReadWAL(paths.Data + "/pg_wal")
	if err != nil || control["Min recovery ending loc's timeline"] != strconv.Itoa(int(own.Timeline)) {
		return err
	}
	log.Printf("writing %s anew", standbySignal)
	if _, err := (conf.Files{standbySignal: ""}).Write(); err != nil {
		return err
	}
	return disk.SyncDir(paths.Data)
}
