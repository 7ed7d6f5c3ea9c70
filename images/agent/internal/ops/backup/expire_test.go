package backup

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"pgkeel/agent/internal/model/spec"
)

func TestWhichStanzasRestoreFromKeeps(t *testing.T) {
	for from, kept := range map[*spec.RestoreFrom]bool{
		nil: false, {Name: "other"}: false, {Name: "orders", Stanza: "0000000b"}: false,
		{Name: "orders"}: true, {Name: "orders", Stanza: "0000000a"}: true,
	} {
		r := Repository{name: "orders"}
		r.config.RestoreFrom = from
		assert.Equal(t, kept, r.isRestoreSource("0000000a"), from)
	}
}
