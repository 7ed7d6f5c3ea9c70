package pgbouncer

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"pgkeel/agent/internal/host/session"
)

// plainName is all that pgbouncer's configuration takes as a key, with or without quotes.
var plainName = regexp.MustCompile(`^[A-Za-z0-9_.-]+$`)

// CanForward reports whether a database can have an entry of its own.
func CanForward(database string) bool {
	return plainName.MatchString(database) && !slices.Contains([]string{"pgbouncer", loginDatabase, session.Database}, database)
}

// forwardedEntries lead to the same port of another cluster, whose poolers then hold these clients through its own failovers.
func (p *Pooler) forwardedEntries(own string) string {
	var text strings.Builder
	for _, database := range slices.Sorted(maps.Keys(p.orders.Hosts)) {
		entry := own
		if host := p.orders.Hosts[database]; host != "" {
			entry = fmt.Sprintf("host=%s port=%d", host, p.port)
		}
		fmt.Fprintf(&text, "%s = %s\n", database, entry)
	}
	return text.String()
}
