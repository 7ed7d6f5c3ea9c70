package aws

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
	"pgkeel/test/ledger"
)

// sites are two local clusters on networks of their own, with nothing in common but moto's buckets.
// The standby cluster's access keys stand for a role of modules/aws in another region, so a write to the source's bucket fails the test.
type sites struct {
	account         *account
	source, standby *cluster.Cluster
	// from is the standby cluster's restore_from, and bucket is where its own backups go.
	from   object
	bucket string
	// cutOff makes the source's bucket fail for the standby cluster.
	cutOff *atomic.Bool
	rows   *ledger.Ledger
}

// siteVars has both sides archive often, and share a password.
func siteVars(network string, more cluster.Vars) cluster.Vars {
	return with(cluster.Vars{
		"network_cidr": network, "machine": object{"disk_gb": 2}, "roles": object{"app": object{"password": givenPassword}},
		"postgresql_settings": siteSettings,
	}, more)
}

var siteSettings = object{"archive_timeout": "10s", "max_prepared_transactions": "5"}

func TestAStandbyCluster(t *testing.T) {
	onlyOnMoto(t)
	s := openSites(t, "two-replica")
	for _, part := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"bad input fails the apply, and says why", s.badInputFailsTheApply},
		{"it serves reads at every endpoint", s.itServesReads},
		{"it follows a failover of the source while it loses a host", s.itFollowsAFailover},
		{"it leaves the WAL of a deposed primary behind", s.itLeavesADeposedPrimaryBehind},
		{"it tells of a lost repository and of lost WAL, and recovers", s.itRecoversFromLostWAL},
		{"nothing but a cutover promotes it", s.onlyACutoverPromotesIt},
		{"a planned cutover loses no commit, with a host down and interrupted", s.aPlannedCutoverLosesNothing},
		{"it is a full cluster for good", s.itIsAFullClusterForGood},
		{"the way back, by force", s.theWayBackByForce},
	} {
		if !t.Run(part.name, part.run) {
			return
		}
	}
}

func openSites(t *testing.T, topology string) *sites {
	t.Helper()
	d := prepare(t, "aws-three-node", "eu-north-1", "terraform", false)
	cacheBundles(t)
	s := &sites{account: d.account, cutOff: new(atomic.Bool)}
	s.source = cluster.Start(t, cluster.Options{Vars: siteVars(storeNetwork, cluster.Vars{"backup": startStore(t, d.account)})})
	s.rows = ledger.Start(t, s.source.URI(t, "app", "read_write"))

	const sourceRegion = "eu-west-1"
	name := s.source.Var("name")
	d.applyOnly(t, cluster.Vars{
		"backup":       object{"passphrase": passphrase},
		"restore_from": object{"name": name, "follow": true, "s3": object{"bucket": storeBucket, "region": sourceRegion}},
	}, "aws_iam_role_policy.node")
	d.requireWayToS3Of(t, sourceRegion)
	guard := &s3Guard{t: t}
	guard.actAs(t, d.account, "pg1")
	s.bucket = d.account.stacks(t)[0].bucket()
	own := serveBucketAt(t, vpcPrefix+"4.1", storePort+1, s.bucket, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.cutOff.Load() && strings.HasPrefix(r.URL.Path, "/"+storeBucket) {
			w.WriteHeader(http.StatusForbidden)
		} else {
			guard.ServeHTTP(w, r)
		}
	}))
	s.from = object{"name": name, "follow": true, "passphrase": passphrase, "s3": with(own, object{"bucket": storeBucket, "region": sourceRegion})}
	s.standby = cluster.Prepare(t, cluster.Options{Vars: siteVars(vpcPrefix+"4.0/24", cluster.Vars{
		"name": d.account.cluster, "topology": topology, "backup": object{"passphrase": passphrase, "s3": own},
		"monitoring": object{"allowed_cidrs": []string{vpcPrefix + "4.0/24"}},
	})})
	awaitBackup(t, s.source)
	return s
}

func (s *sites) badInputFailsTheApply(t *testing.T) {
	failsWith := func(pattern string, vars cluster.Vars) {
		t.Helper()
		require.Error(t, s.standby.TryApply(t, vars))
		require.Regexp(t, pattern, unwrap(s.standby.ApplyOutput))
	}
	failsWith("cannot follow the source: .*is the passphrase right", cluster.Vars{"restore_from": with(s.from, object{"passphrase": "wrong"})})
	failsWith("stanza 0badf00d of .*: it does not exist", cluster.Vars{"restore_from": with(s.from, object{"stanza": "0badf00d"})})
	failsWith("the source has max_prepared_transactions = 5, and this cluster only 0", cluster.Vars{"restore_from": s.from, "postgresql_settings": object{}})

	s.standby.Apply(t, cluster.Vars{"postgresql_settings": siteSettings, "roles": object{"app": object{"password": "not the source's"}}})
	require.Contains(t, unwrap(s.standby.ApplyOutput), `The source lacks the roles ["app"], or has other passwords`)
}

func (s *sites) itServesReads(t *testing.T) {
	s.standby.Apply(t, cluster.Vars{"restore_from": s.from, "roles": s.source.Var("roles"), "durability": "strict"})
	require.NotContains(t, s.standby.ApplyOutput, "The source lacks")
	want := s.addOrders(t)
	awaitOrdersEverywhere(t, s.standby, want)
	for _, endpoint := range []string{"read_write", "read_only", "direct", "balanced"} {
		awaitOrders(t, s.standby, endpoint, want)
		_, err := ask(t, s.standby, endpoint, "DELETE FROM orders RETURNING note")
		require.ErrorContains(t, err, "read-only transaction", endpoint)
	}
	status := awaitFollowing(t, s.standby)
	require.Equal(t, s.source.Var("name"), status.Following.Source)
	require.Positive(t, status.Following.LagSeconds)
	require.False(t, status.Writable)
	metrics := s.standby.RunWithInput(t, "witness", "openssl s_client -quiet -ignore_unexpected_eof -connect "+s.standby.Address("witness")+":7434", "GET /metrics HTTP/1.0\r\n\r\n")
	require.Regexp(t, `(?ms)^pgkeel_following(\{.*?\})? 1$.*^pgkeel_source_lag_seconds(\{.*?\})? \d`, metrics)
	table := s.standby.Run(t, "witness", "pgkeel status")
	require.Regexp(t, `(?s)^Standby cluster \S+ is healthy\nIt follows \S+, and has its commits up to .*pg3 .* following`, table)
	t.Log("\n" + table)
	for _, command := range []string{"backup", "verify", "promote --force --yes"} {
		require.Contains(t, refused(t, s.standby, "pg1", "sudo pgkeel "+command), "this is a standby cluster")
	}
	t.Log("pgkeel's own roles need the node's key in place of a password")
	require.Contains(t, refused(t, s.standby, "witness", "psql -w 'sslmode=require user=repmgr host="+s.standby.Address("pg1")+"' -c SELECT"), "requires a valid client certificate")
	s.standby.RequireEmptyPlan(t)
}

func (s *sites) itFollowsAFailover(t *testing.T) {
	serving, err := ask(t, s.standby, "read_only", "SHOW cluster_name")
	require.NoError(t, err)
	s.standby.Inject(t, cluster.PowerOff, serving)
	old := s.source.WaitHealthy(t).Primary
	s.source.Inject(t, cluster.PowerOff, old)
	awaitSuccessor(t, s.source, old)
	s.rows.AwaitWrites(t)
	s.source.Inject(t, cluster.PowerOn, old)

	want := s.addOrders(t)
	for _, endpoint := range []string{"read_write", "read_only", "direct", "balanced"} {
		awaitOrders(t, s.standby, endpoint, want)
	}
	require.Contains(t, s.standby.Status(t).Problems, serving+" does not answer.")
	s.standby.Inject(t, cluster.PowerOn, serving)
	awaitFollowing(t, s.standby)

	t.Log("a node with a blank disk, and one that is promoted by hand, restore anew")
	wipe(t, s.standby, "pg3")
	require.Equal(t, "t", s.standby.SQL(t, "pg2", "SELECT pg_promote(false)"))
	awaitLog(t, s.standby, "pg2", "the old data is set aside")
	want = s.addOrders(t)
	awaitFollowing(t, s.standby)
	awaitOrdersEverywhere(t, s.standby, want)
}

func (s *sites) itLeavesADeposedPrimaryBehind(t *testing.T) {
	before := s.source.WaitHealthy(t)
	old := before.Primary
	t.Logf("%s reaches only the bucket, and archives a commit that no standby has", old)
	peers := fmt.Sprintf("{ %s, %s }", s.source.Address(before.Sync[0]), s.source.Address("witness"))
	s.source.Run(t, "witness", "sudo pgkeel pause")
	s.source.RunWithInput(t, old, "sudo nft -f -", fmt.Sprintf(`table ip cut {
		chain input { type filter hook input priority filter; ip saddr %s drop; }
		chain output { type filter hook output priority filter; ip daddr %[1]s drop; }
	}`+"\n", peers))
	s.source.SQL(t, old, "\\connect app\nSET synchronous_commit = local; INSERT INTO orders VALUES ('never acknowledged'); SELECT pg_switch_wal()")
	awaitOrdersEverywhere(t, s.standby, s.source.SQL(t, old, sumOrders))
	s.source.Run(t, "witness", "sudo pgkeel resume")
	awaitSuccessor(t, s.source.SeenFrom("witness"), old)
	s.source.Run(t, old, "sudo nft delete table ip cut")

	awaitOrdersEverywhere(t, s.standby, s.addOrders(t))
	awaitLog(t, s.standby, "pg1", "which does not lead on from this node's")
	// Whichever node reads of the new timeline first goes first.
	logs := agentLog(t, s.standby, "pg1") + agentLog(t, s.standby, "pg2") + agentLog(t, s.standby, "pg3")
	require.Regexp(t, `does not lead on from this node's .*, but it is the turn of`, logs)
	awaitFollowing(t, s.standby)
}

func (s *sites) itRecoversFromLostWAL(t *testing.T) {
	have := s.addOrders(t)
	awaitOrdersEverywhere(t, s.standby, have)
	s.cutOff.Store(true)
	s.standby.WaitFor(t, "the alert stands", func(status cluster.Status) bool {
		return slices.ContainsFunc(status.Alerts, func(a cluster.Alert) bool { return a.Name == "behind_source" })
	})
	require.Contains(t, refused(t, s.standby, "witness", "sudo pgkeel cutover"), "Nothing shows whether the source still writes")

	t.Log("a node that restarts meanwhile serves what it has")
	s.standby.Inject(t, cluster.PowerOff, "pg1")
	s.standby.Inject(t, cluster.PowerOn, "pg1")
	awaitOrdersEverywhere(t, s.standby, have)

	want := s.addOrders(t)
	segment := s.source.SQL(t, s.source.Status(t).Primary, "SELECT pg_walfile_name(pg_create_restore_point('lost'))")
	for range 2 {
		s.source.Run(t, "witness", "sudo pgkeel backup --wal")
	}
	keys := s.account.objects(t, storeBucket)
	key := keys[slices.IndexFunc(keys, func(key string) bool { return strings.Contains(key, "/"+segment+"-") })]
	call[object](t, s.account, "s3 delete_object", object{"Bucket": storeBucket, "Key": key})
	s.cutOff.Store(false)
	s.standby.WaitFor(t, "the status names the segment", func(status cluster.Status) bool {
		return strings.Contains(strings.Join(status.Problems, " "), segment+" is missing from the source's archive")
	})

	s.source.Run(t, "witness", "sudo pgkeel backup")
	awaitFollowing(t, s.standby)
	awaitOrdersEverywhere(t, s.standby, want)
}

func (s *sites) onlyACutoverPromotesIt(t *testing.T) {
	require.Error(t, s.standby.TryApply(t, cluster.Vars{"restore_from": with(s.from, object{"follow": false})}))
	require.Contains(t, unwrap(s.standby.ApplyOutput), "this is still a standby cluster")
	s.standby.Apply(t, cluster.Vars{"restore_from": s.from})

	for _, command := range []string{"sudo pgkeel cutover --check", "sudo pgkeel cutover"} {
		require.Regexp(t, "(?s)has the source's commits up to.*The source still writes", refused(t, s.standby, "pg2", command))
	}
	require.Contains(t, s.standby.Run(t, "pg2", "sudo pgkeel cutover --check --force"), "A cutover would make")

	t.Log("a source that is retired, and then not, takes writes and is not taken for retired")
	s.source.Run(t, "pg1", "sudo pgkeel retire --yes")
	require.Contains(t, s.standby.Run(t, "witness", "sudo pgkeel cutover --check"), "None is lost")
	require.Error(t, s.source.TryApply(t, cluster.Vars{"roles": with(s.source.Var("roles").(object), object{"late": object{}})}))
	require.Contains(t, unwrap(s.source.ApplyOutput), "this cluster is retired")
	s.source.Run(t, "pg1", "sudo pgkeel retire --cancel --yes")
	s.source.Apply(t, cluster.Vars{"roles": s.standby.Var("roles")})
	require.Contains(t, refused(t, s.standby, "witness", "sudo pgkeel cutover"), "The source still writes")
	s.rows.AwaitWrites(t)
	awaitFollowing(t, s.standby)
	require.Empty(t, s.account.objects(t, s.bucket), "it has written to its own repository before its cutover")
}

func (s *sites) aPlannedCutoverLosesNothing(t *testing.T) {
	s.standby.Inject(t, cluster.PowerOff, "pg3")
	s.rows.AwaitWrites(t)
	t.Log(s.source.Run(t, "witness", "sudo pgkeel retire --yes"))
	_, err := ask(t, s.source, "direct", "SELECT 'in'")
	require.ErrorContains(t, err, "not currently accepting connections")
	s.source.WaitFor(t, "its status says why", func(status cluster.Status) bool {
		return strings.Contains(strings.Join(status.Warnings, " "), "is retired")
	})

	t.Log("the command is killed once it has begun, and the chosen node loses power")
	chosen := beginCutover(t, s.standby)
	s.standby.Inject(t, cluster.PowerOff, chosen)
	s.standby.Inject(t, cluster.PowerOn, chosen)
	require.Contains(t, s.standby.Run(t, "witness", "sudo pgkeel cutover"), chosen+" is the primary, and takes writes")

	cluster.Eventually(t, "the endpoint takes a write", func() error {
		_, err := ask(t, s.standby, "read_write", "SELECT pg_current_xact_id()::text")
		return err
	})
	s.rows.RequireIntactAt(t, s.standby.URI(t, "app", "read_write"))
	t.Log(s.rows.Report())

	t.Log("the host that has missed the cutover streams from the new primary, with no clone")
	s.standby.Inject(t, cluster.PowerOn, "pg3")
	s.standby.WaitFor(t, "it is whole", func(status cluster.Status) bool { return status.Healthy && len(status.Sync) == 2 })
	require.NotContains(t, agentLog(t, s.standby, "pg3"), "clone:")
}

func (s *sites) itIsAFullClusterForGood(t *testing.T) {
	s.source.Destroy(t)
	awaitBackup(t, s.standby)
	rows := ledger.Start(t, s.standby.URI(t, "app", "read_write"))
	require.Contains(t, s.standby.Run(t, "pg1", "sudo pgkeel cutover --check"), "The cutover has been made")

	t.Log("with follow still set, the primary and then the witness get blank disks")
	old := s.standby.WaitHealthy(t).Primary
	wipe(t, s.standby, old)
	awaitSuccessor(t, s.standby.SeenFrom("witness"), old)
	s.standby.WaitHealthy(t)
	wipe(t, s.standby, "witness")
	s.standby.SeenFrom("witness").WaitHealthy(t)
	require.Equal(t, "streaming", s.standby.Status(t).Node(old).State)

	t.Log("follow can go, and cannot come back")
	s.standby.Apply(t, cluster.Vars{"restore_from": nil})
	require.Error(t, s.standby.TryApply(t, cluster.Vars{"restore_from": s.from}))
	require.Contains(t, unwrap(s.standby.ApplyOutput), "only a new one can be a standby cluster")
	s.standby.Apply(t, cluster.Vars{"restore_from": nil})
	rows.AwaitWrites(t)
	rows.RequireIntact(t)
	require.Contains(t, s.standby.Run(t, "witness", "sudo pgkeel drill"), "passed pg_amcheck")
}

// theWayBackByForce makes the old source anew, under its old name.
func (s *sites) theWayBackByForce(t *testing.T) {
	store := s.source.Var("backup").(object)["s3"].(object)
	s.source.Apply(t, cluster.Vars{"restore_from": object{
		"name": s.standby.Var("name"), "follow": true, "passphrase": passphrase, "s3": with(store, object{"bucket": s.bucket}),
	}})
	s.source, s.standby = s.standby, s.source
	want := s.addOrders(t)
	awaitOrders(t, s.standby, "read_only", want)

	s.standby.Inject(t, cluster.PowerOff, "witness")
	require.Contains(t, refused(t, s.standby, "pg2", "sudo pgkeel cutover"), "The source still writes")
	said := s.standby.Run(t, "pg2", "sudo pgkeel cutover --force 2>&1")
	require.Regexp(t, "(?s)Any later ones are lost.*is the primary, and takes writes", said)
	t.Log(said)
	s.standby.Inject(t, cluster.PowerOn, "witness")
	s.standby.WaitHealthy(t)
	awaitOrdersEverywhere(t, s.standby, want)
	awaitBackup(t, s.standby)
}
