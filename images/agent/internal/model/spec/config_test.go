package spec

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestParseNamesWhatItRefuses(t *testing.T) {
	const nodes = `"nodes": {"pg1": {"kind": "data", "address": "10.0.0.1"}, "pg2": {"kind": "data", "address": "10.0.0.2"},
		"witness": {"kind": "witness", "address": "10.0.0.3"}}`
	const sound = `"format": 1, "durability": "sync", "failover": {"profile": "fast"}, ` + nodes
	for document, why := range map[string]string{
		`{"format": 2, "later": true}`:                       "format 2 is unknown",
		`{"format": 1, "later": true}`:                       `unknown field "later"`,
		`{"format": 1}`:                                      `"pg1", is not among`,
		`{"format": 1, ` + nodes + `}`:                       "unknown failover profile",
		`{` + sound + `, "allowed_cidrs": ["all trust"]}`:    "allowed_cidrs",
		`{` + sound + `, "endpoint": {"floating": true}}`:    "floating endpoint",
		`{` + sound + `, "allowed_cidrs": ["192.0.2.0/24"]}`: "secrets: certificate",
	} {
		_, err := Parse("pg1", []byte(document), []byte(`{"format": 1}`))
		assert.ErrorContains(t, err, why)
	}
}
