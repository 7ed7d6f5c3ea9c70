package pgbouncer

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestProcessesAreDealtEvenlyAndMoveOnlyIfTheyMust(t *testing.T) {
	for _, c := range []struct{ current, backends, want string }{
		{"- - -", "a b c", "a b c"},
		{"c a b", "a b c", "c a b"},
		{"a b c", "a c", "a a c"},
		{"a a c", "a b c", "a b c"},
		{"a b -", "a b c", "a b c"},
		{"p p p", "b", "b b b"},
		{"a a a a", "a b", "a a b b"},
		{"a a b b", "a b c", "a a b c"},
		{"b", "a b", "b"},
	} {
		assert.Equal(t, strings.Fields(c.want), deal(strings.Fields(c.current), strings.Fields(c.backends)), "%+v", c)
	}
}

func TestOnlyAPoolWithAServerShowsThatLoginsWork(t *testing.T) {
	for name, c := range map[string]struct {
		pool row
		want bool
	}{
		"an idle server":    {row{"database": loginDatabase, "sv_idle": "1"}, true},
		"a busy server":     {row{"database": loginDatabase, "sv_active": "1"}, true},
		"no server":         {row{"database": loginDatabase, "sv_idle": "0"}, false},
		"a login under way": {row{"database": loginDatabase, "sv_idle": "1", "sv_login": "1"}, false},
		"an application's":  {row{"database": "app", "sv_idle": "1"}, false},
	} {
		assert.Equal(t, c.want, loginsWork([]row{c.pool}), name)
	}
}
