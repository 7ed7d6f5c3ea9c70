package backup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"pgkeel/agent/internal/model/wal"
)

// contents is what `pgbackrest info` says of a stanza.
type contents struct {
	// Backup has the oldest first.
	Backup  []set
	Archive []struct{ ID, Max string }
	Repo    []struct {
		Status struct {
			Code    int
			Message string
		}
	}
}

// set is one backup.
type set struct {
	Label      string
	Type       string
	Error      bool
	Archive    struct{ Start, Stop string }
	LSN        struct{ Stop string }
	Annotation map[string]string
	Timestamp  struct{ Start, Stop int64 }
	Info       struct{ Size int64 }
}

// ended is the first moment to which the backup is sure to restore. pgBackRest drops the fraction of the second.
func (s set) ended() time.Time { return time.Unix(s.Timestamp.Stop+1, 0).UTC() }

// end is where the backup is whole.
func (s set) end() wal.Position {
	if !wal.IsSegment(s.Archive.Stop) {
		return wal.Position{}
	}
	lsn, _ := wal.ParseLSN(s.LSN.Stop) // it is there if the segment is
	return wal.Position{Timeline: wal.TimelineOf(s.Archive.Stop), LSN: lsn}
}

var errNoStanza = errors.New("it does not exist")

var undecipherable = regexp.MustCompile(`\[(Format|Crypto)Error\] unable to load info file`)

func (r Repository) contents(ctx context.Context) (contents, error) {
	const sound, noPath, noBackupYet, noData = 0, 1, 2, 3
	output, err := r.run(ctx, "info", "--output=json", "--log-level-console=error")
	if err != nil {
		return contents{}, err
	}
	// What a wrong passphrase decrypts to is quoted in there, and need not even be JSON.
	if undecipherable.MatchString(output) {
		return contents{}, fmt.Errorf("stanza %s of %s: its list of backups cannot be deciphered", r.stanza, r)
	}
	var stanzas []contents
	if err := json.Unmarshal([]byte(output), &stanzas); err != nil || len(stanzas) != 1 {
		return contents{}, fmt.Errorf("pgbackrest info printed %q", output)
	}
	for _, repo := range stanzas[0].Repo {
		switch repo.Status.Code {
		case sound, noBackupYet:
		case noPath, noData:
			return contents{}, fmt.Errorf("stanza %s of %s: %w", r.stanza, r, errNoStanza)
		default:
			return contents{}, fmt.Errorf("stanza %s of %s: %s", r.stanza, r, strings.Join(strings.Fields(repo.Status.Message), " "))
		}
	}
	return stanzas[0], nil
}

// newest returns the last backup that ended by that time, or the last of all for the zero time.
func (c contents) newest(by time.Time) (newest set, found bool) {
	for _, backup := range c.Backup {
		if by.IsZero() || !backup.ended().After(by) {
			newest, found = backup, true
		}
	}
	return newest, found
}

// candidates lists the backups to try for that time. WAL brings an older, sound one as far as a damaged one.
func (c contents) candidates(by time.Time) (sets []set) {
	sound := contents{Backup: slices.DeleteFunc(slices.Clone(c.Backup), func(s set) bool { return s.Error })}
	if older, found := sound.newest(by); found {
		sets = append(sets, older)
	}
	if newest, _ := c.newest(by); newest.Error {
		sets = append(sets, newest)
	}
	return sets
}

// before returns the backup to fall back on: for a differential its full one, and for that the last before it.
func (c contents) before(backup set) (older set, found bool) {
	full, _, _ := strings.Cut(backup.Label, "_")
	for _, other := range c.Backup {
		if other.Label < full || other.Label == full && backup.Label != full {
			older, found = other, true
		}
	}
	return older, found
}

func (c contents) lastSegment() string {
	if len(c.Archive) == 0 {
		return ""
	}
	return c.Archive[len(c.Archive)-1].Max
}

func (r Repository) archivePath(held contents) string {
	if len(held.Archive) == 0 {
		return "archive/" + r.stanza
	}
	return "archive/" + r.stanza + "/" + held.Archive[len(held.Archive)-1].ID
}

// file is an entry of a directory in the repository. A directory has no Time.
type file struct{ Time int64 }

// list finds a directory that does not exist empty.
func (r Repository) list(ctx context.Context, dir string, options ...string) (map[string]file, error) {
	output, err := r.run(ctx, append([]string{"repo-ls", "--output=json", "--log-level-console=error", dir}, options...)...)
	if err != nil {
		return nil, err
	}
	files := map[string]file{}
	if err := json.Unmarshal([]byte(output), &files); err != nil {
		return nil, fmt.Errorf("pgbackrest repo-ls printed %.200q", output)
	}
	return files, nil
}

// List returns a table of the backups.
func (r Repository) List(ctx context.Context) (string, error) {
	held, err := r.contents(ctx)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	fmt.Fprintf(&text, "Stanza %s of %s has WAL up to %s.\n\n", r.stanza, r, held.lastSegment())
	table := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "BACKUP\tTYPE\tENDED\tSIZE\tDAMAGED PAGES")
	for _, backup := range held.Backup {
		fmt.Fprintf(table, "%s\t%s\t%s\t%d MB\t%t\n", backup.Label, backup.Type, backup.ended().Format(time.RFC3339), backup.Info.Size>>20, backup.Error)
	}
	err = table.Flush()
	return text.String(), err
}
