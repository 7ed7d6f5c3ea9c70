package dump

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"

	"pgkeel/agent/internal/host/program"
	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/spec"
)

// ownRoles matches the statements that make the roles which every cluster has already. Restored into
// another one, their passwords would lock its standbys and poolers out.
var ownRoles = regexp.MustCompile(fmt.Sprintf(
	`(?m)^(CREATE ROLE %[1]s|ALTER ROLE %[1]s (WITH|SET) .*|GRANT \w+ TO %[1]s WITH .*);\n`, "("+strings.Join(spec.OwnRoles, "|")+")"))

func (d *dumper) roles(ctx context.Context, path string) error {
	if _, err := program.Run(ctx, "pg_dumpall", "--roles-only", "--file="+path, "--dbname="+d.conninfo(""), "--database="+session.Database); err != nil {
		return err
	}
	script, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return os.WriteFile(path, ownRoles.ReplaceAll(script, nil), 0o600)
}
