package pgpool

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"pgkeel/agent/internal/model/spec"
)

func TestABackendKeepsItsPlaceWhilePgpoolRuns(t *testing.T) {
	var c spec.Config
	c.Nodes = map[string]spec.Node{"pg1": {Kind: "data", Address: "1"}, "a": {Kind: "replica", Address: "2"}, "b": {Kind: "replica", Address: "3"}}
	identity, known := parseStarted(formatStarted("pg1 digest", extended(c, nil, []string{"b"})))
	assert.Equal(t, "pg1 digest", identity)

	c.Nodes["b"] = spec.Node{Kind: "replica", Address: "4"}
	now := extended(c, known, []string{"a", "b"})
	assert.Equal(t, []backend{{"pg1", "1"}, {"b", "3"}, {"a", "2"}, {"b", "4"}}, now)
	assert.False(t, now[1].among(c, "b"))
	assert.True(t, now[3].among(c, "b"))
}
