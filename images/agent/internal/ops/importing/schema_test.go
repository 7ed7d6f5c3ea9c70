package importing

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyAColumnsVersionIsLeftOut(t *testing.T) {
	const set = "ALTER TABLE ONLY public.t ALTER COLUMN c SET "
	for options, want := range map[string]string{
		"(pg_attver=17);":                             "",
		"(pg_attver=17, n_distinct=5);":               set + "(n_distinct=5);",
		"(n_distinct=5, pg_attver=17);":               set + "(n_distinct=5);",
		"(n_distinct=5, pg_attver=17, something=on);": set + "(n_distinct=5, something=on);",
		"DEFAULT 'pg_attver=17';":                     set + "DEFAULT 'pg_attver=17';",
	} {
		assert.Equal(t, "before;\n"+want+"\nafter;", withoutColumnVersions("before;\n"+set+options+"\nafter;"))
	}
}
