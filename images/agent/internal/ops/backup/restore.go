package backup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/job"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/model/wal"
	"pgkeel/agent/internal/ops/provision"
	"pgkeel/agent/internal/service/postgres"
)

// Restore fills dir from restore_from, and leaves a stopped primary that belongs to this cluster.
func Restore(ctx context.Context, c spec.Config, dir string, progress Progress) error {
	from, target := source(c), c.RestoreFrom.Time
	if moment := c.RestoreFrom.AsOf; !moment.IsZero() {
		past, done, err := from.asOf(ctx, moment, progress)
		if err != nil {
			return fmt.Errorf("restore_from: %w", err)
		}
		defer done()
		from = past
	}
	adopt := func(server *scratch) error {
		return server.session(session.Database).Once(ctx, func(ctx context.Context, conn *pgx.Conn) error { return provision.Adopt(ctx, conn, c) })
	}
	return from.tryBackups(ctx, dir, target, progress, func(r Repository, plan recovery) error { return r.restore(ctx, plan, progress, adopt) })
}

// tryBackups has try fill dir from the best backup for that time, and from others for as long as that may help.
func (r Repository) tryBackups(ctx context.Context, dir string, target time.Time, progress Progress, try func(Repository, recovery) error) error {
	repository, held, err := r.choose(ctx, target)
	var way lineage
	if err == nil {
		way, err = repository.lineage(ctx, held)
	}
	if then, _ := held.newest(target); err == nil && !way.holds(then) && len(way.Forks) == 0 {
		// The history file was dropped in a gap of the archive, and the time before the gap can still be restored.
		held.Backup = slices.DeleteFunc(held.Backup, func(backup set) bool { return backup.Label > then.Label })
		way, err = repository.lineage(ctx, held)
	}
	if err != nil {
		return fmt.Errorf("restore_from: %w", err)
	}

	held.Backup = slices.DeleteFunc(held.Backup, func(backup set) bool { return !way.holds(backup) })
	err = fmt.Errorf("no backup of that time leads to timeline %d, which the last primary had", way.Timeline)
	for sets, i := held.candidates(target), 0; i < len(sets); i++ {
		backup := sets[i]
		if i > 0 {
			progress("that failed, so another backup is tried: " + err.Error())
		}
		if backup.Error {
			progress("the backup " + backup.Label + " holds damaged pages: run `pgkeel verify` afterwards")
		}
		if err = try(repository, recovery{backup: backup, lineage: way, dir: dir, target: target}); err == nil {
			break
		}
		// WAL brings the backups before it just as far.
		if older, found := held.before(backup); found && errors.Is(err, errDamaged) && i == len(sets)-1 {
			sets = append(sets, older)
		}
		err = errors.Join(err, Discard(dir))
	}
	if errors.Is(err, errDamaged) {
		err = r.lost(err)
	}
	if err != nil {
		return fmt.Errorf("restore_from: %w", err)
	}
	return nil
}

// choose finds the one stanza that can be restored to that time. It never guesses between two: the
// newer may well be the empty cluster that someone made after the loss.
func (r Repository) choose(ctx context.Context, target time.Time) (Repository, contents, error) {
	stanzas := []string{r.stanza}
	if r.stanza == "" {
		listing, err := r.run(ctx, "repo-ls", "backup")
		if err != nil {
			return r, contents{}, fmt.Errorf("reading %s: %w", r, err)
		}
		stanzas = strings.Fields(listing)
	}

	var chosen Repository
	var held contents
	var fit, unreadable, unfit []string
	for _, r.stanza = range stanzas {
		found, err := r.contents(ctx)
		newest, reaches := found.newest(target)
		switch {
		case errors.Is(err, errNoStanza):
			unreadable = append(unreadable, err.Error()+" (`pgkeel backup --list` on the source names its stanza)")
		case err != nil:
			unreadable = append(unreadable, err.Error()+" (is the passphrase right?)")
		case reaches:
			chosen, held = r, found
			fit = append(fit, fmt.Sprintf("%s (%d MB, backed up at %s)", r.stanza, newest.Info.Size>>20, newest.ended().Format(time.RFC3339)))
		case len(found.Backup) > 0:
			unfit = append(unfit, fmt.Sprintf("stanza %s goes back only to %s", r.stanza, found.Backup[0].ended().Format(time.RFC3339)))
		}
	}
	switch {
	case len(fit) == 0:
		return r, contents{}, r.lost(errors.New(strings.Join(slices.Concat([]string{r.String() + " has no backup to restore"}, unreadable, unfit), "; ")))
	case len(fit)+len(unreadable) > 1:
		return r, contents{}, fmt.Errorf("%s holds several histories, so name one as stanza: %s", r, strings.Join(append(fit, unreadable...), "; "))
	}
	return chosen, held, chosen.checkVersion(held, strconv.Itoa(postgres.Major()))
}

// recovery is what to restore, and where.
type recovery struct {
	backup  set
	lineage lineage
	dir     string
	// target is zero for the end of the archive.
	target time.Time
	// drill keeps the tablespaces beside dir, and ends replay with the lineage's last segment.
	drill bool
}

var errDamaged = errors.New("a file of it is missing or damaged")

// FoundDamage reports whether that drill has shown that no backup should build on the last full one.
func FoundDamage(drill job.Outcome) bool {
	return drill.Failed && strings.Contains(drill.Summary, errDamaged.Error())
}

func (r Repository) copyBackup(ctx context.Context, plan recovery, progress Progress) error {
	backup, dir := plan.backup, plan.dir
	progress(fmt.Sprintf("restoring the backup %s (%d MB) from stanza %s of %s", backup.Label, backup.Info.Size>>20, r.stanza, r))
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	// pgBackRest would check the backup against the highest timeline, which may be a stray.
	command := []string{"restore", "--pg1-path=" + dir, "--set=" + backup.Label, "--target-timeline=current"}
	if plan.drill {
		command = append(command, "--tablespace-map-all="+filepath.Dir(dir)+"/tablespaces")
	}
	if _, err := r.copy(ctx, progress, command...); exitedWith(err, unreadableFile...) {
		return fmt.Errorf("%w: %w", errDamaged, err)
	} else if err != nil {
		return err
	}
	// pgBackRest's own restore command is in there.
	return os.WriteFile(dir+"/postgresql.auto.conf", nil, 0o600)
}

// restore copies a backup, replays the archive, and hands the running server to use.
func (r Repository) restore(ctx context.Context, plan recovery, progress Progress, use func(*scratch) error) error {
	if err := r.copyBackup(ctx, plan, progress); err != nil {
		return err
	}
	server, err := r.replay(ctx, plan, progress)
	if err != nil {
		return err
	}
	if plan.target.IsZero() {
		err = server.reached(ctx, plan.lineage.last)
	}
	if err == nil {
		err = use(server)
	}
	return errors.Join(err, server.stop())
}

// reached is needed because PostgreSQL takes a gap in the archive for its end.
func (s *scratch) reached(ctx context.Context, last string) error {
	return s.session("postgres").Once(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		var replayed wal.LSN
		if err := conn.QueryRow(ctx, `SELECT (pg_last_wal_replay_lsn() - '0/0')::bigint`).Scan(&replayed); err != nil {
			return err
		}
		if replayed <= wal.StartOf(last) {
			return fmt.Errorf("the archive goes up to %s, but has a gap at %s: only a time before that can be restored. %s", last, replayed, s.lastCommit)
		}
		return nil
	})
}
