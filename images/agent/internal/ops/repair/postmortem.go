package repair

import (
	"bytes"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/ops/verify"
	"pgkeel/agent/internal/service/postgres/page"
)

// Later versions of PostgreSQL put the path in quotes.
var invalidPage = regexp.MustCompile(`FATAL: +(?:XX001: )?invalid page in block (\d+) of relation "?([\w/]+)`)

// blamed returns the pages that a server's log says it died of. A client can write any words there,
// so they are only a hint where to look.
func blamed(log string) (places []page.Place) {
	for _, match := range invalidPage.FindAllStringSubmatch(log, -1) {
		block, err := strconv.ParseUint(match[1], 10, 32)
		at := page.Locate(page.File(match[2]), uint32(block))
		if _, paged := at.File.Name(); err == nil && paged && !slices.Contains(places, at) {
			places = append(places, at)
		}
	}
	return places
}

// PostMortem keeps the file that a standby has just died of, and returns what it has found, if anything.
// It must come before the next start, whose replay will as a rule write a whole page over the damaged one.
func PostMortem(ctx context.Context, c spec.Config, log string) (finding string, err error) {
	for _, at := range slices.Backward(blamed(log)) {
		own, flaw, err := data.Look(at)
		if err != nil {
			return "", err
		} else if flaw == page.Sound || keptAlready(at, own) {
			continue
		}
		q := newQuarantine()
		fate := "The damaged file is kept as " + q.dir.Path(at.File)
		if err = q.duplicate(at.File); err != nil {
			fate = "The damaged file could not be kept: " + err.Error()
		}
		found := []verify.Damage{{File: at.File}}
		verify.Name(ctx, c, found, c.DataNodesBut(c.Self)...)
		return fmt.Sprintf("%s died in recovery, because %s %s. %s. Replay or a clone replaces the page; run `sudo pgkeel verify` to check the rest of the disk.",
			c.Self, found[0].Describe(verify.Block{Number: at.Block}), flaw, fate), err
	}
	return "", nil
}

// keptAlready keeps a standby that dies again and again from filling its disk.
func keptAlready(at page.Place, own page.Page) bool {
	return slices.ContainsFunc(Quarantined(), func(dir string) bool {
		kept, _, err := page.Dir(dir).Look(at)
		return err == nil && len(kept) > 0 && bytes.Equal(kept, own)
	})
}
