package userdata

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// terraform test shows that bad input is refused, but cannot read the message.
func TestRefusalsNameTheInputAndTheFix(t *testing.T) {
	const secret = "hunter2"

	cases := map[string]struct {
		inputs object
		// In a message, "..." stands for any text on the same line.
		messages []string
	}{
		"single values": {
			object{
				"name": "orders_prod", "topology": "3-node", "durability": "async", "allowed_cidrs": []string{},
				"failover": object{"profile": "quick"}, "pooling": object{"pool_size": 0},
				"roles": object{"app": object{"password": secret}},
			},
			[]string{
				`"orders_prod"`, `name: use 1 to 40 ASCII letters, digits and inner hyphens`,
				`"3-node"`, `topology: use "three-node" or "two-replica"`,
				`"async"`, `durability: use "sync" ... or "strict"`,
				`"quick"`, `failover.profile: use "instant", "fast", "default" or "patient"`,
				`pooling.pool_size: use a whole number from 1 to 10000`,
				`allowed_cidrs is empty... List the clients' networks`,
			},
		},
		"credentials": {
			object{"credentials": object{
				"internal_version": 0, "certificate_version": 1.5, "certificate_days": 0,
				"trusted_cas": []string{"-----BEGIN PRIVATE KEY-----\n" + secret + "\n-----END PRIVATE KEY-----\n"},
				"ca":          object{"certificate": "ca.crt", "private_key": secret},
				"dns_names":   []string{"db.example.com:6432", "10.1.2.10", "a.example,IP:10.0.0.1", "*.com", "bücher.example", "a..example", "Witness."},
			}},
			[]string{
				`credentials.internal_version: use a whole number`, `credentials.certificate_version: use a whole number`,
				`credentials.certificate_days: use a whole number from 1 to 7300`,
				`credentials.trusted_cas[0]: give certificates in PEM, and nothing else`,
				`credentials.ca.certificate: give the CA's certificate in PEM`, `credentials.ca.private_key: give the CA's key in PEM`,
				`credentials.dns_names: "db.example.com:6432" is no DNS name... no scheme or port`, `"10.1.2.10" is no DNS name... no address`,
				`"a.example,ip:10.0.0.1" is no DNS name`, `"*.com" is no DNS name`, `"bücher.example" is no DNS name... ASCII`, `"a..example" is no DNS name`,
				`credentials.dns_names: "witness" is a node's name... Remove it`,
			},
		},
		"backups": {
			object{
				"backup": object{
					"schedule": "daily", "drill_schedule": "0 24 * * *", "retention_days": 0, "passphrase": secret + "\n",
					"s3": object{"bucket": "s3://b/path", "endpoint": "https://store", "access_key": secret, "ca_certificate": secret},
				},
				"restore_from": object{"name": "../other", "time": "2030-01-31 09:30", "as_of": "yesterday", "stanza": "main", "s3": object{"bucket": "old"}},
				"maintenance":  object{"dump_schedule": "* * * *", "dumps_kept": 0},
			},
			[]string{
				`backup.schedule: "daily" is no schedule`, `backup.drill_schedule: "0 24 * * *" is no schedule`,
				`maintenance.dump_schedule: "* * * *" is no schedule`, `maintenance.dumps_kept: use a whole number`,
				`backup.retention_days: use a whole number`, `backup: passphrase is empty, or has a control character... chomp()`,
				`backup.s3.bucket: give a bucket's name`, `backup.s3.endpoint: give a host`, `backup.s3.ca_certificate: give certificates in PEM`,
				`backup.s3: give both access_key and secret_key`, `restore_from.s3.endpoint: give a host`,
				`restore_from.name: give the name`, `restore_from.time: give a moment with its zone`, `restore_from.stanza: give its eight characters`,
				`restore_from.as_of: give a moment with its zone`,
			},
		},
		"a restore as of a moment": {
			object{"restore_from": object{"name": "old", "time": "2030-01-31T09:30:00Z", "as_of": "2030-01-31T10:00:00+01:00"}},
			[]string{`restore_from.as_of: only a bucket keeps old versions... Give s3`, `restore_from.time: the bucket as of 2030-01-31T10:00:00+01:00... Give an earlier time`},
		},
		"a standby cluster": {
			object{"restore_from": object{"name": "old", "follow": true, "time": "2030-01-31T09:30:00Z"}},
			[]string{`restore_from.follow: a standby cluster replays all... Remove time`, `restore_from.follow: a backup disk cannot be read... Set backup.s3 on the source`},
		},
		"a standby cluster with an import": {
			object{
				"restore_from": object{"name": "old", "follow": true},
				"import_from":  object{"host": "old.example.com", "user": "mover", "password": secret, "databases": []string{"app"}},
			},
			[]string{`restore_from.follow: a standby cluster takes no writes... Remove import_from`},
		},
		"foreign servers": {
			object{"foreign_servers": object{
				"nothing": nil,
				"other": object{
					"database": "shop", "wrapper": "postgres_fdw", "ca_certificate": secret,
					"users":  object{"nobody": object{"user": "u", "password": secret}},
					"tables": object{"twice": object{"columns": []object{}, "content": secret}},
				},
				"files": object{
					"database": "shop", "wrapper": "file_fdw", "options": object{"format": "csv"},
					"tables": object{"twice": object{
						"columns": []object{{"name": "", "type": "text"}}, "options": object{"program": secret}, "environment": object{"A B": secret},
					}},
				},
				"cache": object{
					"database": nil, "wrapper": "Redis_FDW ", "extension": "../redis", "ca_certificate": secret,
					"users":  object{"app": object{"password": secret, "options": object{"password": secret}}, "none": nil},
					"tables": object{"keys": object{"columns": []object{{"name": "key", "type": "text"}}, "content": secret}},
				},
				"half": object{"database": "app", "wrapper": "postgres_fdw", "options": object{"host": "h"}, "users": object{"app": object{"user": "u"}}},
			}},
			[]string{
				`["nothing"] is null`, `["other"].database: "shop" is not in databases`, `["other"].options: give host`,
				`["other"].ca_certificate: give certificates`, `["other"].users["nobody"]: name one of roles`,
				`["other"].tables["twice"].columns: give at least one`, `["other"].tables["twice"]: content and program are for file_fdw`,
				`files and other each have a table "twice"`, `["files"].wrapper: file_fdw takes no options`,
				`["files"].tables["twice"].columns[0]: a name takes`, `["files"].tables["twice"].options: give program as`,
				`["files"].tables["twice"]: give one of content, program`, `["files"].tables["twice"].environment: a name takes`,
				`["cache"].wrapper: give its name in lower case`, `["cache"].extension: give its name in lower case`,
				`["cache"].ca_certificate: this is for postgres_fdw`, `["cache"].users["app"]: give user and password as attributes or in options`,
				`["cache"].users["none"]: name one of roles`, `["cache"].tables["keys"]: content and program are for file_fdw`,
				`["half"].users["app"]: give it a user and a password`,
			},
		},
		"roles and databases": {
			object{
				"roles": object{
					"postgres":  object{},
					"app\u00a0": object{},
					"nothing":   nil,
					"file":      object{"password": secret + "\n"},
					"group":     object{"password": secret, "login": false},
					"loop":      object{"member_of": []string{"loop", "staf"}, "databases": []string{"shopp"}},
				},
				"databases": object{"shop": object{"owner": "nobody"}, strings.Repeat("é", 32): object{"owner": "file"}},
			},
			[]string{
				`roles["postgres"]: the name is reserved... Choose another`,
				`roles["app..."]: ...white space. Remove it`,
				`roles["nothing"] is null... write {}`,
				`roles["file"].password has a control character... chomp()`,
				`roles["group"].password is set, but the role cannot log in... login = true`,
				`roles["loop"].member_of makes the role a member of itself. Remove one membership`,
				`roles["loop"].member_of: "staf" cannot be granted. Name a role from roles, or one of ...pg_monitor`,
				`roles["loop"].databases: "shopp" is not in databases. Declare it`,
				`databases["shop"].owner: "nobody" is not in roles. Declare it`,
				`databases["éé...é"]: a name takes 1 to 63 bytes`,
			},
		},
		"networks and keys": {
			object{
				"allowed_cidrs":       []string{"10.0.0.7", "fd00::7", "10.0.0.7/24", "office"},
				"ssh_authorized_keys": []string{"-----BEGIN OPENSSH PRIVATE KEY-----\n" + secret, "~/.ssh/id_rsa.pub"},
				"monitoring":          object{"allowed_cidrs": []string{"prometheus"}},
				"endpoint":            object{"host": addresses["pg1"], "floating": true},
			},
			[]string{
				`allowed_cidrs: "10.0.0.7" ... write "10.0.0.7/32"`,
				`allowed_cidrs: "fd00::7" ... write "fd00::7/128"`,
				`allowed_cidrs: "10.0.0.7/24" has host bits set. Write "10.0.0.0/24"... or "10.0.0.7/32"`,
				`allowed_cidrs: "office" is no network... such as "10.0.0.0/16"`,
				`monitoring.allowed_cidrs: "prometheus" is no network`,
				`ssh_authorized_keys[0] is a private key... .pub file`,
				`ssh_authorized_keys[1] is no public key... file()`,
				`endpoint.host: 10.1.2.11 is a node's own address... Give an unused one`,
			},
		},
		"settings": {
			object{"postgresql_settings": object{
				"Synchronous_Standby_Names": "*", "synchronous_commit": "off", "max_connections": 10,
				"work_mem": "4MB", "WORK_MEM": "8MB", "shared-buffers": "1GB",
			}},
			[]string{
				`postgresql_settings["Synchronous_Standby_Names"]: pgkeel owns this setting ...durability). Remove it`,
				`postgresql_settings["synchronous_commit"]: ...lose acknowledged commits. Use on or remote_apply`,
				`postgresql_settings["max_connections"]: ...at least 30`,
				`postgresql_settings["WORK_MEM"]: it is given as WORK_MEM and work_mem... Keep one`,
				`postgresql_settings["shared-buffers"]: ...Use letters, digits and underscores`,
			},
		},
	}

	cluster := newModule(t)
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			cluster.setInputs(t, c.inputs)
			shown, err := cluster.run(t, "plan")
			require.Error(t, err)
			assert.NotContains(t, shown, secret)

			// Unlike the text above, the JSON form is not wrapped to a width.
			events, err := cluster.run(t, "plan", "-json")
			require.Error(t, err)
			complaints := diagnostics(t, events)
			for _, message := range c.messages {
				assert.Regexp(t, strings.ReplaceAll(regexp.QuoteMeta(message), `\.\.\.`, ".*"), complaints)
			}
		})
	}
}

// diagnostics returns the message of each error, and the values that Terraform shows beside it.
func diagnostics(t *testing.T, events string) string {
	t.Helper()
	type event struct {
		Diagnostic struct {
			Detail  string
			Snippet struct{ Values []struct{ Statement string } }
		}
	}

	var lines []string
	for line := range strings.Lines(events) {
		diagnostic := decode[event](t, line).Diagnostic
		lines = append(lines, diagnostic.Detail)
		for _, value := range diagnostic.Snippet.Values {
			lines = append(lines, value.Statement)
		}
	}
	return strings.Join(lines, "\n")
}
