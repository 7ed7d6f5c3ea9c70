package backup

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"pgkeel/agent/internal/host/conf"
	"pgkeel/agent/internal/host/disk"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/host/specfile"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/model/wal"
)

// A standby cluster's server never looks at the archive by itself. It would take a stray's timeline for the latest, and
// read on in a deposed primary's past the fork. The agent offers it what the recorded primaries wrote.
const (
	offerFile = paths.Run + "/source-offer.json"
	fetchFile = paths.Run + "/source-fetch.json"
)

// FetchCommand is Fetch as a restore_command. Nothing in it may be taken for a fatal error, since the server serves reads.
const FetchCommand = paths.Program + ` pgbackrest-fetch %f "%p" || exit 1`

type offer struct {
	Stanza string  `json:"stanza"`
	Log    wal.Log `json:"log"`
	Last   string  `json:"last"`
}

func (o offer) includes(name string) bool {
	start := wal.StartOf(name)
	return wal.IsSegment(name) && name <= o.Last && name == o.Log.Segments(start, start)[0]
}

// RestoreToFollow fills dir with the newest backup of that stanza, as a standby that has yet to start.
func RestoreToFollow(ctx context.Context, c spec.Config, stanza, dir string, progress Progress) error {
	from := source(c)
	from.stanza = stanza
	return from.tryBackups(ctx, dir, time.Time{}, progress, func(r Repository, plan recovery) error {
		if err := r.copyBackup(ctx, plan, progress); err != nil {
			return err
		}
		return errors.Join(os.Rename(dir+"/recovery.signal", dir+"/standby.signal"), writeHistories(dir+"/pg_wal", plan.lineage.Log, 0))
	})
}

// Offer lets a server on that timeline replay the source's archive, as far as that look has seen it.
func Offer(found report.Source, own uint32) (changed bool, err error) {
	document, err := json.Marshal(offer{found.Stanza, found.Log, found.Last})
	if err := errors.Join(err, writeHistories(walDir, found.Log, own)); err != nil {
		return false, err
	}
	return conf.Files{offerFile: string(document)}.Write()
}

// Withhold ends the offer, and forgets how it went.
func Withhold() error {
	conf.Release(offerFile)
	return errors.Join(os.RemoveAll(offerFile), os.RemoveAll(fetchFile))
}

// writeHistories writes those of the timelines after one. PostgreSQL looks for the latest by counting up, so each number
// needs a file. The highest goes first, so that it never stops at one that leads nowhere.
func writeHistories(dir string, log wal.Log, after uint32) error {
	for timeline := log.Timeline; timeline > max(after, 1); timeline-- {
		path, text := fmt.Sprintf("%s/%08X.history", dir, timeline), history(log, timeline)
		if found, err := os.ReadFile(path); err == nil && string(found) == text {
			continue
		}
		if err := disk.WriteFile(path, []byte(text)); err != nil {
			return err
		}
	}
	return nil
}

// history is empty for a timeline that the log does not pass through.
func history(log wal.Log, timeline uint32) string {
	var text strings.Builder
	if _, passed := log.Forks[timeline]; passed || timeline == log.Timeline {
		for _, earlier := range slices.Sorted(maps.Keys(log.Forks)) {
			if earlier < timeline {
				fmt.Fprintf(&text, "%d\t%s\tin the source's archive\n", earlier, log.Forks[earlier])
			}
		}
	}
	return text.String()
}

// DropHistories removes those of the source's timelines after one, whose numbers the cluster is about to use for its own.
func DropHistories(after uint32) error {
	entries, err := os.ReadDir(walDir)
	for _, entry := range entries {
		if timeline, isHistory := wal.HistoryOf(entry.Name()); isHistory && timeline > after {
			err = errors.Join(err, os.Remove(walDir+"/"+entry.Name()))
		}
	}
	return errors.Join(err, disk.SyncDir(walDir))
}

// ErrNotOffered says that there is nothing to fetch under that name, for now.
var ErrNotOffered = errors.New("the agent does not offer this file")

// Fetch is the restore command of a standby cluster. The path is within the data directory.
func Fetch(ctx context.Context, name, to string) error {
	offered, last := readJSON[offer](offerFile), LastFetch()
	// PostgreSQL asks again after a restart, and for the segment in which an unfinished record begins. It then turns to its own copy.
	if !offered.includes(name) || name <= last.Done && exists(walDir+"/"+name) {
		return ErrNotOffered
	}
	c, err := specfile.Load()
	if err != nil || !c.Follows() {
		return cmp.Or(err, ErrNotOffered)
	}
	from := source(c)
	from.stanza = offered.Stanza

	next := last
	switch err = from.Get(ctx, name, filepath.Join(paths.Data, to)); {
	case ctx.Err() != nil:
		return ErrNotOffered
	case err == nil:
		if next.Done = name; name >= last.Failed {
			next = report.Fetch{Done: name}
		}
	case exists(walDir + "/" + name):
		// After a reboot, the server reads what it has fetched before, which may have expired since.
		return ErrNotOffered
	default:
		if next.Failed, next.Error = name, ""; name != last.Failed {
			next.Since = time.Now()
		}
		if !errors.Is(err, ErrNotArchived) {
			next.Error = strings.Join(strings.Fields(err.Error()), " ")
		}
	}
	document, _ := json.Marshal(next) //nolint:errchkjson // strings and times always encode
	_, saveErr := conf.Files{fetchFile: string(document)}.Write()
	if name == last.Failed && err != nil {
		return cmp.Or(saveErr, ErrNotOffered) // it has been logged once
	}
	return errors.Join(err, saveErr)
}

// LastFetch returns the zero value until the first since the boot.
func LastFetch() report.Fetch { return readJSON[report.Fetch](fetchFile) }

func readJSON[T any](path string) (content T) {
	document, _ := os.ReadFile(path)       // no file is an empty one
	_ = json.Unmarshal(document, &content) // and so is a damaged one, until it is written anew
	return content
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
