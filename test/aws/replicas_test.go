package aws

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
	"pgkeel/test/ledger"
)

func TestReadReplicasComeAndGo(t *testing.T) {
	onlyOnMoto(t)
	d := prepare(t, "aws-three-node", "eu-west-2", "terraform", true)
	d.SetVars(t, throughInstanceConnect)
	d.live(t, "on a protected cluster", func(t *testing.T) {
		d.Apply(t, cluster.Vars{"backup": object{"enabled": false}})
		d.useInstanceConnect(t)
		require.NoError(t, os.WriteFile(os.Getenv("PGPASSFILE"), []byte("*:*:*:app:"+d.account.secrets(t)["role/app"].SecretString+"\n"), 0o600))
		rows := ledger.Start(t, d.URI(t, "app", "read_write"))
		core, secrets := d.account.instances(t), d.account.secrets(t)

		d.planFails(t, []string{`-var=read_replicas={far={zone="us-east-1a"}}`}, "no subnet is in the zone of far")
		d.planFails(t, []string{`-var=read_replicas={internal={}}`}, "its own use for the name internal")

		t.Log("two are added, and nothing else changes")
		reports := object{"zone": d.zones[2], "instance_type": "t3.medium"}
		d.Apply(t, cluster.Vars{"read_replicas": object{"replica1": object{}, "reports": reports}})
		instances, volumes := d.account.instances(t), d.account.dataVolumes(t)
		for node, before := range core {
			assert.Equal(t, before, instances[node])
		}
		assert.Equal(t, []string{"manifest"}, rotated(secrets, d.account.secrets(t)))
		assert.Equal(t, []string{d.zones[2], "t3.medium"}, []string{instances["reports"].Placement.AvailabilityZone, instances["reports"].InstanceType})
		assert.Equal(t, "m6i.large", instances["replica1"].InstanceType)
		for _, node := range []string{"replica1", "reports"} {
			assert.Equal(t, cluster.NodeStatus{Name: node, Role: "replica", State: "streaming"}, d.Status(t).Node(node))
		}
		for _, group := range d.account.targetGroups(t, d.account.balancers(t)[0]) {
			assert.ElementsMatch(t, []string{d.Address("pg1"), d.Address("pg2")}, group.Addresses)
		}
		d.allIsEncrypted(t)
		d.nodesMayOnly(t, nil)
		d.RequireEmptyPlan(t)
		d.planFails(t, []string{`-var=read_replicas={reports={zone="` + d.zones[0] + `"}}`}, "To move it, give it a new name")

		t.Log("a destroy that is refused leaves them")
		output, _ := d.TryDestroy(t)
		require.Contains(t, unwrap(output), "deletion_protection is on")
		assert.Equal(t, instances, d.account.instances(t))

		t.Log("one is removed, and leaves no snapshot")
		d.Apply(t, cluster.Vars{"read_replicas": object{"reports": reports}})
		delete(instances, "replica1")
		assert.Equal(t, instances, d.account.instances(t))
		assert.NotContains(t, d.account.secrets(t), "replica1")
		of := object{"Filters": []object{{"Name": "volume-id", "Values": []string{volumes["replica1"].VolumeID}}}}
		assert.Empty(t, call[struct{ Snapshots []any }](t, d.account, "ec2 describe_snapshots", of).Snapshots)
		assert.Len(t, d.WaitHealthy(t).Nodes, len(instances))

		d.Apply(t, cluster.Vars{"read_replicas": object{}})
		assert.Equal(t, core, d.account.instances(t))
		rows.AwaitWrites(t)
		rows.RequireIntact(t)
		t.Log(rows.Report())
	})
}
