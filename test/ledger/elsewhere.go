package ledger

import "testing"

// RequireIntactAt is RequireIntact on another cluster, which has taken the table over.
func (l *Ledger) RequireIntactAt(t *testing.T, uri string) {
	t.Helper()
	l.Stop()
	own := l.uri
	defer func() { l.uri = own }()
	l.uri = uri
	l.RequireIntact(t)
}
