package backup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// tablespacesNote is the annotation in which a backup lists the tablespaces that were made before it began.
const tablespacesNote = "tablespaces"

// tablespaces returns the OIDs of the user's own, between commas.
func (r Repository) tablespaces(ctx context.Context) (oids string, err error) {
	err = r.askPrimary(ctx, `SELECT coalesce(string_agg(oid::text, ','), '') FROM pg_tablespace WHERE pg_tablespace_location(oid) <> ''`, &oids)
	if err != nil {
		return "", fmt.Errorf("asking %s for its tablespaces: %w", r.primary, err)
	}
	return oids, nil
}

// predates reports whether the WAL after the backup's start may make one of these tablespaces. Replay
// would put that at its original path, where a standby has its own.
func (s set) predates(oids string) bool {
	known := strings.Split(s.Annotation[tablespacesNote], ",")
	return oids != "" && slices.ContainsFunc(strings.Split(oids, ","), func(oid string) bool { return !slices.Contains(known, oid) })
}

// Discard removes a restore that has failed, with its tablespaces, which would be in the way of the next.
func Discard(dir string) error {
	versions, err := filepath.Glob(dir + "/pg_tblspc/*/PG_*")
	for _, version := range versions {
		err = errors.Join(err, os.RemoveAll(version))
	}
	return errors.Join(err, os.RemoveAll(dir))
}
