package backup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"pgkeel/agent/internal/host/disk"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/host/program"
	"pgkeel/agent/internal/model/report"
)

const catalogFile = paths.DataDisk + "/backups.json"

// LoadCatalog returns the zero value on a data node.
func LoadCatalog() (report.Catalog, error) { return disk.Load[report.Catalog](catalogFile) }

// ForgetCatalog is for while backups are off. No WAL is kept then, so their return takes a new backup.
func ForgetCatalog() error { return os.RemoveAll(catalogFile) }

// Take backs the primary up, and drops the backups that retention no longer needs. It runs on the witness.
func (r Repository) Take(ctx context.Context, primary string, full bool, progress Progress) (summary string, err error) {
	held, err := r.catalog(ctx)
	if errors.Is(err, errNoStanza) {
		if err = r.createStanza(ctx, primary, progress); err == nil {
			held, err = r.catalog(ctx)
		}
	}
	if err != nil {
		return "", fmt.Errorf("opening %s: %w", r, err)
	}

	// An hour's slack keeps a weekly full backup from slipping by a day each week.
	fresh := time.Now().AddDate(0, 0, -r.config.Backup.FullEveryDays).Add(time.Hour)
	kind, name := "diff", "differential"
	if full || !slices.ContainsFunc(held.Backup, func(s set) bool { return s.Type == "full" && time.Unix(s.Timestamp.Start, 0).After(fresh) }) {
		kind, name = "full", "full"
	}
	progress(fmt.Sprintf("taking a %s backup of %s into %s", name, primary, r))
	command := r.against(primary, "backup", "--type="+kind)
	warnings, err := r.copy(ctx, progress, command...)
	if exitedWith(err, controlFileDiffers) {
		// A new primary's control file names the old timeline until a checkpoint, which that try has made.
		warnings, err = r.copy(ctx, progress, command...)
	}
	if err != nil {
		return "", err
	}

	if held, err = r.catalog(ctx); err != nil {
		return "", err
	}
	taken, found := held.newest(time.Time{})
	switch {
	case !found:
		return "", errors.New("pgBackRest reported success, and lists no backup")
	case taken.Error:
		return "", fmt.Errorf("the backup %s holds damaged pages: run `pgkeel verify`, repair, and back up with --full. %s",
			taken.Label, program.LastLines(strings.Join(warnings, "\n")))
	default:
		return fmt.Sprintf("The %s backup %s holds %d MB of %s.", name, taken.Label, taken.Info.Size>>20, primary), nil
	}
}

// createStanza needs the lock that each push of WAL takes. A busy archiver hardly lets go of it, but one
// that finds no stanza rests between its tries.
func (r Repository) createStanza(ctx context.Context, primary string, progress Progress) error {
	const timeout = time.Minute
	progress = progress.sparse()
	for began := time.Now(); ; {
		_, err := r.run(ctx, r.against(primary, "stanza-create")...)
		if !exitedWith(err, lockIsHeld) || time.Since(began) > timeout {
			return err
		}
		progress("waiting for another pgBackRest to release the repository")
		pause(ctx, 300*time.Millisecond)
	}
}

// Flush returns once all that the primary has committed is in the archive.
func (r Repository) Flush(ctx context.Context, primary string) error {
	_, err := r.run(ctx, r.against(primary, "check")...)
	return err
}

// against names the recorded primary alone. Given all nodes, pgBackRest would stumble over a deposed one.
func (r Repository) against(primary string, args ...string) []string {
	return append(args, "--pg1-host="+primary, "--pg1-path="+paths.Data, "--pg1-socket-path="+paths.Sockets, fmt.Sprint("--pg1-port=", r.config.Ports.PostgreSQL))
}

// catalog reads the repository's contents, and notes them for the agent.
func (r Repository) catalog(ctx context.Context) (contents, error) {
	held, err := r.contents(ctx)
	if err != nil {
		return held, err
	}
	newest, _ := held.newest(time.Time{})
	return held, disk.Save(catalogFile, report.Catalog{Repository: r.Identity(), Start: newest.Archive.Start, Damaged: newest.Error})
}
