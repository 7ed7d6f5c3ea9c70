package ledger

import (
	"slices"
	"testing"
)

// AlsoOnBothSides is AlsoStraightTo for two servers that hand the writes back and forth. They share no timeline, so Turns
// takes the place of the search for rivals.
func (l *Ledger) AlsoOnBothSides(t *testing.T, uris map[string]string) *Ledger {
	t.Helper()
	l.takesTurns = true
	return l.AlsoStraightTo(t, uris)
}

// Turns lists the sides in the order in which they have acknowledged. While both take writes, it grows with each row.
func (l *Ledger) Turns() (sides []string) {
	receipts := l.receipts()
	slices.SortFunc(receipts, func(a, b receipt) int { return a.sent.Compare(b.sent) })
	for _, r := range receipts {
		sides = append(sides, r.node)
	}
	return slices.Compact(sides)
}
