package aws

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
)

const noSuchImage = "image: this region must have that AMI"

func TestInputsFitAnAccount(t *testing.T) {
	onlyOnMoto(t)
	t.Parallel()
	d := prepare(t, "aws-three-node", "ap-south-1", "tofu", false)
	d.SetVars(t, cluster.Vars{"backup": object{"passphrase": passphrase}})
	// OpenTofu would tell only the first fault of each input.
	restored := prepare(t, "aws-three-node", d.account.region, "terraform", false)
	t.Run("a first plan refuses wrong inputs", restored.aFirstPlanRefuses)
	t.Run("an import's source may be reached, and its password is in no plan", restored.anImportIsPlanned)

	require.True(t, t.Run("groups and roles are as the account wants them", d.fitsTheAccount))
	t.Run("a later plan refuses wrong inputs", d.aLaterPlanRefuses)

	t.Log("a destroy that was cut short, as during a long snapshot, goes on without the AMI")
	source := d.backupRepository(t)
	d.account.deregister(t, d.Var("image"))
	output, err := d.Terraform(t, "destroy", "-auto-approve", "-no-color", "-target=module.pgkeel.terraform_data.pin")
	require.NoError(t, err, output)
	require.Empty(t, d.account.instances(t))
	output, err = d.TryDestroy(t)
	require.NoError(t, err, output)
	require.NotRegexp(t, `(?s)terraform_data.image_(changed|first_seen): Destroying.*aws_ebs_volume`, output)

	t.Log("a new cluster is to restore from the bucket that stayed")
	require.Equal(t, []string{source.S3.Bucket}, d.account.buckets(t))
	restored.SetVars(t, cluster.Vars{"backup": object{"passphrase": passphrase}, "restore_from": object{"name": source.Name, "s3": source.S3, "passphrase": "the old passphrase"}})
	t.Log("its first apply is not green, since nothing boots here")
	restored.SetVars(t, throughInstanceConnect)
	require.Error(t, restored.TryApply(t, cluster.Vars{"wait_timeout_seconds": 1}))
	require.Regexp(t, "pg1 did not take the configuration: .* check that the AWS CLI", unwrap(restored.ApplyOutput))
	restored.Apply(t, cluster.Vars{"wait_for_convergence": false})
	restored.allIsInPlace(t)
	restored.nodesMayOnly(t, append(grantsOn(restored.backupRepository(t), true), grantsOn(source, false)...))
	secrets := restored.account.secrets(t)
	told := decode[struct {
		Spec struct {
			RestoreFrom backupRepository `json:"restore_from"`
		}
	}](t, manifestText(t, secrets))
	assert.Equal(t, source, told.Spec.RestoreFrom)
	assert.Contains(t, secrets["given"].SecretString, "the old passphrase")
}

// planFails requires each of the messages.
func (d deployment) planFails(t *testing.T, options []string, messages ...string) {
	t.Helper()
	output, err := d.Terraform(t, append([]string{"plan", "-no-color", "-input=false", "-refresh=false"}, options...)...)
	require.Error(t, err, "%s", options)
	_, errors, _ := strings.Cut(unwrap(output), "Error: ")
	for _, message := range messages {
		assert.Contains(t, errors, message)
	}
}

func networks(t *testing.T, count int) string {
	t.Helper()
	var cidrs []string
	for i := range count {
		cidrs = append(cidrs, fmt.Sprintf("198.51.100.%d/32", i))
	}
	return encode(t, cidrs)
}

func (d deployment) aFirstPlanRefuses(t *testing.T) {
	d.planFails(t, []string{`-var=machine={instance_type="m7g.large"}`}, "m7g.large is arm64")
	d.planFails(t, []string{`-var=iam={path="db",permissions_boundary="limits"}`, `-var=firewall={client_groups={a="api",b="api"},client_cidrs=["10.0.0.1/8"],rules_per_group=0}`, `-var=instance_connect_endpoint={id="eice-1; true",security_group_id="sg-1"}`},
		"iam.path:", "iam.permissions_boundary:", "by its id", "under two names", "firewall.client_cidrs:", "firewall.rules_per_group:", "instance_connect_endpoint:")

	t.Log("too many rules are a warning at the default quota, and an error at one that is stated")
	output, err := d.Terraform(t, "plan", "-no-color", "-input=false", "-var=allowed_cidrs="+networks(t, 20))
	require.NoError(t, err, output)
	assert.Contains(t, unwrap(output), "The inputs need 61 inbound rules for the balancer, and by default a security group holds 60")
	d.planFails(t, []string{"-var=allowed_cidrs=" + networks(t, 20), "-var=firewall={rules_per_group=60}"}, "need 61 inbound rules for the balancer")
}

func (d deployment) anImportIsPlanned(t *testing.T) {
	const password = "the-sources-password"
	output, err := d.Terraform(t, "plan", "-no-color", "-input=false",
		`-var=import_from={host="old.invalid",port=5439,user="mover",password="`+password+`",databases=["app"]}`)
	require.NoError(t, err, output)
	for _, port := range []string{"5439", "6432", "6433"} {
		assert.Regexp(t, `aws_vpc_security_group_egress_rule.exit\["[^"]*`+port+`[^"]*"\] will be created`, output)
	}
	assert.NotContains(t, output, password)
}

func (d deployment) aLaterPlanRefuses(t *testing.T) {
	flawed := d.account.registerImage(t, object{
		"Architecture": "arm64", "EnaSupport": false, "BlockDeviceMappings": []object{{"DeviceName": "/dev/sda1", "Ebs": object{"VolumeSize": 30}}},
	})
	d.planFails(t, []string{"-var=image=" + flawed}, "is for arm64", "with ENA support", "does not fit a node's root volume")
	pending := call[image](t, d.account, "ec2 copy_image", object{"SourceImageId": d.Var("image"), "SourceRegion": d.account.region, "Name": "a copy"})
	d.planFails(t, []string{"-var=image=" + pending.ImageID}, "is pending")
	d.planFails(t, []string{"-var=image=ami-0123456789abcdef0", "-var=iam={}"}, noSuchImage, "a role cannot move")
	d.planFails(t, []string{`-var=machine={instance_type="m7a.large"}`}, "does not offer m7a.large in "+d.zones[1]+", the zone of pg2")
}

func (d deployment) fitsTheAccount(t *testing.T) {
	groups := map[string]string{}
	for _, name := range []string{"api", "runner", "scanner"} {
		groups[name] = call[struct{ GroupID string }](t, d.account, "ec2 create_security_group", object{"GroupName": name, "Description": name}).GroupID
	}
	boundary := call[struct{ Policy struct{ Arn string } }](t, d.account, "iam create_policy", object{
		"PolicyName": d.account.cluster, "PolicyDocument": `{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "s3:*", "Resource": "*"}]}`,
	}).Policy.Arn
	d.Apply(t, cluster.Vars{
		"iam": object{"path": "/databases/", "permissions_boundary": boundary},
		"firewall": object{
			"client_groups": object{"api": groups["api"]}, "operator_groups": object{"ci": groups["runner"]},
			"extra_node_groups": []string{groups["scanner"]}, "rules_per_group": 60,
		},
	})
	require.NotContains(t, d.ApplyOutput, "Warning")
	d.RequireEmptyPlan(t)

	roles := outputOf[map[string]struct{ Name, Arn string }](t, d, "iam_roles")
	for node, instance := range d.account.instances(t) {
		type answer struct {
			Role struct {
				Arn, Path           string
				PermissionsBoundary struct{ PermissionsBoundaryArn string }
			}
		}
		role := call[answer](t, d.account, "iam get_role", object{"RoleName": roles[node].Name}).Role
		assert.Equal(t, []string{roles[node].Arn, "/databases/", boundary}, []string{role.Arn, role.Path, role.PermissionsBoundary.PermissionsBoundaryArn})
		assert.Contains(t, instance.IamInstanceProfile.Arn, "/databases/"+roles[node].Name)
	}

	own := outputOf[map[string]string](t, d, "security_group_ids")
	type interfaces struct {
		NetworkInterfaces []struct{ Groups []struct{ GroupID string } }
	}
	found := call[interfaces](t, d.account, "ec2 describe_network_interfaces", d.account.ours()).NetworkInterfaces
	require.Len(t, found, 3)
	for _, node := range found {
		assert.ElementsMatch(t, []struct{ GroupID string }{{own["nodes"]}, {groups["scanner"]}}, node.Groups)
	}

	t.Log("the clients' network gets past pg_hba, but only their group past the firewall")
	assert.Contains(t, manifestText(t, d.account.secrets(t)), `"allowed_cidrs":["`+vpcCIDR+`"]`)
	assert.Equal(t, map[string][]int{groups["api"]: {5432, 6432, 6433}, own["nodes"]: {6432}}, d.account.portsOpenTo(t, own["balancer"]))
	toNodes := d.account.portsOpenTo(t, own["nodes"])
	assert.Contains(t, toNodes[groups["api"]], 6432)
	assert.Equal(t, []int{22}, toNodes[groups["runner"]])
	assert.NotContains(t, toNodes, vpcCIDR)

	balancer := d.account.balancers(t)[0]
	told := outputOf[object](t, d, "load_balancer")
	assert.Equal(t, []any{balancer.LoadBalancerArn, balancer.DNSName}, []any{told["arn"], told["dns_name"]})
	assert.Equal(t, d.account.targetGroups(t, balancer)[6433].TargetGroupArn, told["target_group_arns"].(object)["read_only"])
}

// portsOpenTo returns a group's inbound ports in order, by the network or group that may use them.
func (a *account) portsOpenTo(t *testing.T, group string) map[string][]int {
	t.Helper()
	open := map[string][]int{}
	for _, rule := range a.rules(t, group) {
		if from := rule.CidrIpv4 + rule.ReferencedGroupInfo.GroupID; !rule.IsEgress {
			open[from] = append(open[from], rule.FromPort)
			slices.Sort(open[from])
		}
	}
	return open
}
