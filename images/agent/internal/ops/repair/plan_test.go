package repair

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/observe/status"
	"pgkeel/agent/internal/ops/verify"
	"pgkeel/agent/internal/service/postgres/page"
)

func damaged(node string, block verify.Block) verify.Report {
	return verify.Report{Node: node, Damage: []verify.Damage{{File: "base/1/2", Blocks: []verify.Block{block}}}}
}

func TestARepairUsesOnlyCleanCopies(t *testing.T) {
	cleanOn := func(donor string) verify.Block { return verify.Block{Flaw: page.Mismatch, Donor: donor} }
	for name, c := range map[string]struct {
		reports []verify.Report
		standby string
		want    string
	}{
		"no damage":                       {nil, status.Streaming, "[]"},
		"a standby":                       {[]verify.Report{damaged("pg2", cleanOn("pg1"))}, status.Streaming, "[{pg2 page repair}]"},
		"a standby that is down":          {[]verify.Report{damaged("pg2", cleanOn("pg1"))}, "stopped", "[{pg2 clone}]"},
		"a file that is cut short":        {[]verify.Report{damaged("pg2", verify.Block{Flaw: page.Short, Donor: "pg1"})}, status.Streaming, "[{pg2 clone}]"},
		"the primary":                     {[]verify.Report{damaged("pg1", cleanOn("pg2"))}, status.Streaming, "[{pg2 take over} {pg1 page repair}]"},
		"both, in different pages":        {[]verify.Report{damaged("pg1", cleanOn("pg2")), damaged("pg2", cleanOn("pg1"))}, status.Streaming, "[{pg2 page repair} {pg2 take over} {pg1 page repair}]"},
		"the witness":                     {[]verify.Report{damaged("witness", cleanOn(""))}, status.Streaming, "[{witness reinitialize}]"},
		"the witness, with a node away":   {[]verify.Report{damaged("witness", cleanOn(""))}, status.Unreachable, "bring it back first"},
		"both, in the same page":          {[]verify.Report{damaged("pg1", cleanOn("")), damaged("pg2", cleanOn(""))}, status.Streaming, "no clean copy"},
		"the primary, with no standby":    {[]verify.Report{damaged("pg1", cleanOn(""))}, status.Unreachable, "pg2 may have a clean copy"},
		"a source that was not checked":   {[]verify.Report{damaged("pg2", cleanOn("pg1")), {Node: "pg1", Unchecked: "away"}}, "stopped", "nothing was changed"},
		"a source with zeros in its page": {[]verify.Report{damaged("pg2", verify.Block{Flaw: page.Mismatch, ZerosElsewhere: true})}, status.Streaming, "no clean copy"},
	} {
		steps, err := Plan(
			spec.Spec{Nodes: map[string]spec.Node{"pg1": {Kind: "data"}, "pg2": {Kind: "data"}, "witness": {Kind: "witness"}}},
			status.Status{Primary: "pg1", Sync: []string{"pg2"}, Nodes: []status.Node{{Name: "pg1", State: status.Serving}, {Name: "pg2", State: c.standby}}},
			c.reports)
		if c.want[0] == '[' {
			assert.Equal(t, c.want+" <nil>", fmt.Sprint(steps, err), name)
		} else {
			assert.ErrorContains(t, err, c.want, name)
			assert.Empty(t, steps, name)
		}
	}
}
