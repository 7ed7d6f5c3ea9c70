package repair

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/ops/verify"
	"pgkeel/agent/internal/service/postgres"
	"pgkeel/agent/internal/service/postgres/page"
)

// Patch puts another node's page in the place of a damaged one. It holds for as long as the damaged
// bytes are there: a server that had changed the page would have written over them.
type Patch struct {
	At             page.Place
	Damaged, Clean page.Page
}

// Patches fetches a clean page for each damaged one. The order of its steps makes that page fit this node's WAL:
//
//  1. The damaged page is read.
//  2. The donor writes out all that has happened so far, so its page is no older than the one that was damaged.
//  3. The donor's page is read, and verified.
//  4. This node replays and writes out all that has happened so far, so the page is not from its future.
func Patches(ctx context.Context, c spec.Config, primary string, found []verify.Damage) ([]Patch, error) {
	byDonor, err := stillDamaged(found)
	if err != nil {
		return nil, err
	}
	timeline, err := postgres.Flush(ctx, c, primary, primary)
	if err != nil {
		return nil, err
	}
	flush := func(node string) error {
		now, err := postgres.Flush(ctx, c, primary, node)
		if err == nil && now != timeline {
			err = errors.New("the primary has changed meanwhile")
		}
		return err
	}

	var all []Patch
	for donor, patches := range byDonor {
		if err := flush(donor); err != nil {
			return nil, err
		}
		places := make([]page.Place, len(patches))
		for i, patch := range patches {
			places[i] = patch.At
		}
		pages, err := postgres.ReadPages(ctx, c, donor, places, page.Size)
		if err != nil {
			return nil, err
		}
		for i, patch := range patches {
			if patch.Clean = pages[i]; !patch.Clean.Proven(patch.At.Block) {
				return nil, fmt.Errorf("%s no longer has a clean copy of %s", donor, patch.At)
			}
			all = append(all, patch)
		}
	}
	return all, flush(c.Self)
}

func stillDamaged(found []verify.Damage) (map[string][]Patch, error) {
	byDonor := map[string][]Patch{}
	for _, damage := range found {
		for _, block := range damage.Blocks {
			at := damage.Place(block)
			own, flaw, err := data.Look(at)
			if err != nil {
				return nil, err
			}
			if block.Donor != "" && len(own) == page.Size && (flaw == page.Mismatch || block.Flaw == page.Zeroed && own.Blank()) {
				byDonor[block.Donor] = append(byDonor[block.Donor], Patch{At: at, Damaged: own})
			}
		}
	}
	return byDonor, nil
}

// patch repairs each file in a copy, which then changes places with the damaged one.
func (q quarantine) patch(patches []Patch) error {
	byFile := map[page.File][]Patch{}
	for _, patch := range patches {
		own, _, err := q.data.Look(patch.At)
		switch {
		case err != nil:
			return err
		case !patch.Clean.Proven(patch.At.Block):
			return fmt.Errorf("the copy of %s is not clean", patch.At)
		case bytes.Equal(own, patch.Damaged):
			byFile[patch.At.File] = append(byFile[patch.At.File], patch)
		default:
			log.Printf("%s has been written since it was found damaged, and is left as it is", patch.At)
		}
	}
	for file, patches := range byFile {
		err := q.exchange(file, func(repaired *os.File) error {
			for _, patch := range patches {
				if _, err := repaired.WriteAt(patch.Clean, patch.At.Offset()); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
