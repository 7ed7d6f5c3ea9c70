package verify

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/service/postgres"
	"pgkeel/agent/internal/service/postgres/page"
)

// Clone checks a clone that has yet to start, for the damage that pg_basebackup lets through.
// A page that was torn by the copying is no damage, and differs from what the primary has now.
func Clone(ctx context.Context, c spec.Config, primary string) error {
	if checksums, _, err := postgres.PageState(ctx); err != nil || !checksums {
		return err
	}
	sweep, err := data.Sweep(ctx, progress(c.Self))
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(sweep.Suspect, listed) {
		originals, err := postgres.ReadPages(ctx, c, primary, batch, page.Size)
		if err != nil {
			return err
		}
		for i, at := range batch {
			copied, flaw, err := data.Look(at)
			if err != nil {
				return err
			} else if flaw != page.Sound && bytes.Equal(copied, originals[i]) {
				return fmt.Errorf("%s is damaged: %s %s; see `pgkeel verify`", primary, at, flaw)
			}
		}
	}
	return nil
}
