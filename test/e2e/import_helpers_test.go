package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

const closedSide = "takes no writes here"

// cutover requires the command to succeed, on a node that has to hand it to the primary.
func (c lab) cutover(t *testing.T, flags string) string {
	t.Helper()
	said := c.Run(t, "witness", "sudo pgkeel cutover "+flags+" 2>&1")
	t.Log(said)
	return said
}

// changeShop also proves that the side's sequences are past the other's, since the keys would collide.
func changeShop(t *testing.T, uri string) {
	t.Helper()
	dial(t, uri).do(fileInTree(t, "test/e2e/testdata/shop-changes.sql"))
}

func refusesWrites(t *testing.T, uri string) {
	t.Helper()
	for _, statement := range []string{
		"INSERT INTO twins VALUES ('late', 0)", "INSERT INTO events VALUES (999999, 'late')", "TRUNCATE secrets",
		"BEGIN READ WRITE; UPDATE early_events SET what = 'late'",
	} {
		app := dial(t, uri)
		app.isRefused(statement, closedSide)
		app.do("ROLLBACK")
	}
	assert.NotEqual(t, "0", dial(t, uri).do("SELECT count(*) FROM big_orders"), "it still serves reads")
}
