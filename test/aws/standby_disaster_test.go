package aws

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
)

func TestAStandbyClusterOutlivesItsSource(t *testing.T) {
	onlyOnMoto(t)
	// The source has to be silent for 150 s or more, twice.
	defer func(usual time.Duration) { cluster.Patience = usual }(cluster.Patience)
	cluster.Patience *= 2
	s := openSites(t, "three-node")
	s.standby.Apply(t, cluster.Vars{"restore_from": s.from})
	before := s.addOrders(t)
	awaitOrders(t, s.standby, "read_only", before)

	t.Log("the source begins a new stanza, and the machines are replaced meanwhile")
	s.source.Apply(t, cluster.Vars{"backup": with(s.source.Var("backup").(object), object{"passphrase": "another"})})
	s.standby.Apply(t, cluster.Vars{"machine": object{"disk_gb": 2, "memory_mb": 900}})
	rolled := s.standby.Roll(t)
	require.Equal(t, 3, strings.Count(rolled, "roll: replacing"))
	require.Contains(t, rolled, "pg1 is drained.")
	require.NotContains(t, agentLog(t, s.standby, "pg1"), "restore:")
	want := s.addOrders(t)

	t.Log("the old stanza's silence does not pass for the source's")
	advice := regexp.MustCompile(`has left stanza \w+ for (\w+)`)
	status := s.standby.WaitFor(t, "the status names the new stanza", func(status cluster.Status) bool {
		return slices.ContainsFunc(status.Problems, advice.MatchString)
	})
	stanza := advice.FindStringSubmatch(strings.Join(status.Problems, " "))[1]
	require.Contains(t, refused(t, s.standby, "pg1", "sudo pgkeel cutover"), "The source has gone on in stanza "+stanza)
	awaitOrders(t, s.standby, "read_only", before)
	s.standby.Apply(t, cluster.Vars{"restore_from": with(s.from, object{"stanza": stanza, "passphrase": "another"})})
	awaitOrdersEverywhere(t, s.standby, want)

	t.Log("the source loses all power, and the cutover has what was archived")
	s.rows.Stop()
	s.source.Run(t, "witness", "sudo pgkeel backup --wal")
	for _, node := range s.source.Nodes() {
		s.source.Inject(t, cluster.PowerOff, node)
	}
	require.Contains(t, refused(t, s.standby, "witness", "sudo pgkeel cutover"), "The source still writes")
	cluster.Eventually(t, "the source counts as stopped", func() error {
		time.Sleep(5 * time.Second)
		_, err := s.standby.SSH("witness", "sudo pgkeel cutover --check", "")
		return err
	})
	said := s.standby.Run(t, "witness", "sudo pgkeel cutover")
	require.Regexp(t, "(?s)Any later ones are lost. The source has archived nothing for .*takes writes", said)
	t.Log(said)
	s.standby.WaitHealthy(t)
	s.rows.RequireIntactAt(t, s.standby.URI(t, "app", "read_write"))
	awaitBackup(t, s.standby)
}
