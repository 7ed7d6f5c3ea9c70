package backup

import (
	"context"
	"fmt"
	"os"
	"time"

	"pgkeel/agent/internal/host/conf"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/ops/backup/asof"
)

// asOf returns the repository as its bucket held it at that moment, until done is called.
func (r Repository) asOf(ctx context.Context, moment time.Time, progress Progress) (past Repository, done func(), err error) {
	if r.bucket == nil {
		return r, nil, fmt.Errorf("as_of: %s is no bucket, and keeps no old versions", r)
	}
	view, err := asof.Open(ctx, *r.bucket, r.keys, r.name, moment, progress.sparse())
	if err != nil {
		return r, nil, fmt.Errorf("listing the versions in %s: %w", r, err)
	}
	r.file, r.bucket, r.keys, r.moment = paths.Run+"/pgbackrest-as-of.conf", &view.Bucket, view.Keys, moment
	files := r.files()
	done = func() {
		view.Close()
		for path := range files {
			conf.Release(path)
			_ = os.Remove(path) // it leads nowhere now
		}
	}
	if _, err := files.Write(); err != nil {
		done()
		return r, nil, err
	}
	return r, done, nil
}

// lost adds what may help when files of the repository are missing or cannot be read.
func (r Repository) lost(err error) error {
	switch {
	case r.bucket == nil, r.config.Following:
		return err
	case r.moment.IsZero():
		return fmt.Errorf("%w. If files were deleted or overwritten in a bucket that keeps versions, set restore_from.as_of to a moment before that", err)
	default:
		return fmt.Errorf("%w. as_of has to be before the damage, and the bucket must still have the versions of that moment", err)
	}
}
