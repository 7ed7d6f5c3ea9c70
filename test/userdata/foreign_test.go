package userdata

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
)

// An agent of the first release refuses a field that it does not know, and such a one is still there during a roll.
func TestAForeignServerHasNewFieldsOnlyWhereItUsesThem(t *testing.T) {
	out, shown := newModule(t).apply(t, object{"roles": object{"app": object{}}, "databases": object{"app": object{"owner": "app"}}, "foreign_servers": object{
		"old": object{
			"database": "app", "wrapper": "postgres_fdw", "options": object{"host": "h"},
			"users": object{"app": object{"user": "u", "password": "p"}},
		},
		"new": object{
			"database": "app", "wrapper": "dblink_fdw", "extension": "dblink",
			"users": object{"app": object{"options": object{"token": "a mapping's secret"}}},
		},
	}})
	config := parseUserData(t, out.UserData.Value["pg1"])
	servers := decode[struct {
		Given struct {
			Servers map[string]json.RawMessage `json:"foreign_servers"`
		}
	}](t, config.file(t, "/etc/pgkeel/secrets.json", "root:postgres 0640")).Given.Servers

	assert.JSONEq(t, `{"database": "app", "wrapper": "postgres_fdw", "options": {"host": "h"}, "ca_certificate": null, "tables": {},
		"users": {"app": {"user": "u", "password": "p"}}}`, string(servers["old"]))
	assert.JSONEq(t, `{"database": "app", "wrapper": "dblink_fdw", "extension": "dblink", "options": {}, "ca_certificate": null, "tables": {},
		"users": {"app": {"user": null, "password": null, "options": {"token": "a mapping's secret"}}}}`, string(servers["new"]))
	assert.NotContains(t, shown+config.file(t, "/etc/pgkeel/spec.json", "root:root 0644"), "a mapping's secret")
}
