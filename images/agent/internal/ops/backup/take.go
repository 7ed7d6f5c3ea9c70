package backup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"pgkeel/agent/internal/host/disk"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/host/program"
	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/report"
)

const catalogFile = paths.DataDisk + "/backups.json"

// LoadCatalog returns the zero value on a node that has taken no backup.
func LoadCatalog() (report.Catalog, error) { return disk.Recover[report.Catalog](catalogFile) }

// ForgetCatalog is for while backups are off. No WAL is kept then, so their return takes a new backup.
func ForgetCatalog() error { return os.RemoveAll(catalogFile) }

// Take backs the primary up, and drops what retention no longer needs. It runs on the witness, or on the primary.
func (r Repository) Take(ctx context.Context, primary string, full bool, progress Progress) (summary string, err error) {
	r.primary = primary
	held, err := r.catalog(ctx)
	if errors.Is(err, errNoStanza) {
		if err = r.createStanza(ctx, progress); err == nil {
			held, err = r.catalog(ctx)
		}
	}
	if err != nil {
		return "", fmt.Errorf("opening %s: %w", r, err)
	}

	// Expiry does not wait for a good backup, since there is none without room. In a bucket it has to: it would
	// take a backup that another node has under way for a leftover, and only a try shows that there is none.
	untidy := r.expireStanzas(ctx, held, progress)
	if r.bucket == nil {
		untidy = errors.Join(untidy, r.expire(ctx, held))
	}

	// An hour's slack keeps a weekly full backup from slipping by a day each week.
	fresh := time.Now().AddDate(0, 0, -r.config.Backup.FullEveryDays).Add(time.Hour)
	kind, name := "diff", "differential"
	if full || !slices.ContainsFunc(held.Backup, func(s set) bool { return s.Type == "full" && time.Unix(s.Timestamp.Start, 0).After(fresh) }) {
		kind, name = "full", "full"
	}
	progress(fmt.Sprintf("taking a %s backup of %s into %s", name, primary, r))
	var warnings string
	err = r.whileArchiving(ctx, progress, func(ctx context.Context) (err error) {
		warnings, err = r.backUp(ctx, kind, progress)
		return err
	})
	if err != nil && r.bucket != nil && !exitedWith(err, lockIsHeld) {
		untidy = errors.Join(untidy, r.expire(ctx, held))
	}
	if err != nil {
		return "", errors.Join(err, untidy)
	}

	if held, err = r.catalog(ctx); err != nil {
		return "", err
	}
	taken, found := held.newest(time.Time{})
	if !found {
		return "", errors.New("pgBackRest reported success, and lists no backup")
	}
	way, err := r.lineage(ctx, held)
	switch {
	case err != nil:
		return "", fmt.Errorf("the backup %s may not restore: %w", taken.Label, err)
	case !way.holds(taken):
		return "", fmt.Errorf("the backup %s does not restore: the archive has gone on to timeline %d, which %s does not descend from", taken.Label, way.Timeline, primary)
	case taken.Error:
		return "", fmt.Errorf("the backup %s holds damaged pages: run `pgkeel verify`, repair, and back up with --full. %s",
			taken.Label, program.LastLines(warnings))
	case untidy != nil:
		return "", fmt.Errorf("the backup %s is whole, but older ones did not expire: %w", taken.Label, untidy)
	default:
		return fmt.Sprintf("The %s backup %s holds %d MB of %s.", name, taken.Label, taken.Info.Size>>20, primary), nil
	}
}

func (r Repository) backUp(ctx context.Context, kind string, progress Progress) (warnings string, err error) {
	oids, err := r.tablespaces(ctx)
	if err != nil {
		return "", err
	}
	command := r.againstPrimary("backup", "--type="+kind, archiveWait)
	if oids != "" {
		command = append(command, "--annotation="+tablespacesNote+"="+oids)
	}
	warnings, err = r.copy(ctx, progress, command...)
	if exitedWith(err, controlFileDiffers) {
		// A new primary's control file names the old timeline until a checkpoint, which that try has made.
		return r.copy(ctx, progress, command...)
	}
	return warnings, err
}

// createStanza needs the lock that each push of WAL takes. A busy archiver hardly lets go of it, but one
// that finds no stanza rests between its tries.
func (r Repository) createStanza(ctx context.Context, progress Progress) error {
	const timeout = time.Minute
	progress = progress.sparse()
	for began := time.Now(); ; {
		_, err := r.run(ctx, r.againstPrimary("stanza-create")...)
		if !exitedWith(err, lockIsHeld) || time.Since(began) > timeout {
			return err
		}
		progress("waiting for another pgBackRest to release the repository")
		pause(ctx, 300*time.Millisecond)
	}
}

// Flush returns once all that the primary has committed is in the archive.
func (r Repository) Flush(ctx context.Context, primary string, progress Progress) error {
	r.primary = primary
	return r.whileArchiving(ctx, progress, func(ctx context.Context) error {
		_, err := r.run(ctx, r.againstPrimary("check", archiveWait)...)
		return err
	})
}

// againstPrimary names the recorded one alone. Given all nodes, pgBackRest would stumble over a deposed one.
func (r Repository) againstPrimary(args ...string) []string {
	if r.primary != r.config.Self {
		args = append(args, "--pg1-host="+r.primary, "--pg1-host-cmd="+remoteCommand())
	}
	args = append(args, "--pg1-database="+session.Database) // where no setting of a user's applies
	return append(args, "--pg1-path="+paths.Data, "--pg1-socket-path="+paths.Sockets, fmt.Sprint("--pg1-port=", r.config.Ports.PostgreSQL))
}

// catalog reads the repository's contents, and notes them for the agent.
func (r Repository) catalog(ctx context.Context) (contents, error) {
	held, err := r.contents(ctx)
	if err != nil {
		return held, err
	}
	newest, _ := held.newest(time.Time{})
	return held, disk.Save(catalogFile, report.Catalog{Repository: r.Identity(), Start: newest.Archive.Start, Damaged: newest.Error, Noted: time.Now().UTC()})
}
