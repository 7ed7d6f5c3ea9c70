package aws

import (
	"compress/gzip"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
	"golang.org/x/crypto/ssh"
)

type conditions = map[string]map[string][]string

type statement struct {
	Effect           string
	Action, Resource []string
	Condition        conditions
}

// nodesMayOnly requires that each node can read its own secrets, and do nothing else but what is given.
func (d deployment) nodesMayOnly(t *testing.T, given []statement) {
	type profile struct {
		InstanceProfile struct{ Roles []struct{ RoleName string } }
	}
	type policy struct {
		PolicyDocument struct{ Statement []statement }
	}
	secrets := d.account.secrets(t)
	for node, instance := range d.account.instances(t) {
		arn := instance.IamInstanceProfile.Arn
		named := object{"InstanceProfileName": arn[strings.LastIndex(arn, "/")+1:]}
		role := object{"RoleName": call[profile](t, d.account, "iam get_instance_profile", named).InstanceProfile.Roles[0].RoleName}
		require.Empty(t, call[struct{ AttachedPolicies []any }](t, d.account, "iam list_attached_role_policies", role).AttachedPolicies)
		policies := call[struct{ PolicyNames []string }](t, d.account, "iam list_role_policies", role).PolicyNames
		require.Len(t, policies, 1)
		role["PolicyName"] = policies[0]

		statements := call[policy](t, d.account, "iam get_role_policy", role).PolicyDocument.Statement
		readable := statements[0].Resource
		want := []statement{{"Allow", []string{"secretsmanager:GetSecretValue"}, readable, nil}}
		if d.kmsKey != "" {
			via := conditions{"StringEquals": {"kms:ViaService": {"secretsmanager." + d.account.region + ".amazonaws.com"}}}
			want = append(want, statement{"Allow", []string{"kms:Decrypt"}, []string{d.kmsKey}, via})
		}
		require.Equal(t, append(want, given...), statements)

		for name, secret := range secrets {
			reads := slices.ContainsFunc(readable, func(resource string) bool {
				prefix, wild := strings.CutSuffix(resource, "*")
				return resource == secret.ARN || wild && strings.HasPrefix(secret.ARN, prefix)
			})
			needs := slices.Contains([]string{"manifest", "internal", "given", node}, name) || strings.HasPrefix(name, "role/")
			require.Equal(t, needs, reads, "whether %s may read %s", node, name)
		}
	}
}

func (d deployment) certificatesMatchKeys(t *testing.T) {
	secrets := d.account.secrets(t)
	manifest := decode[struct {
		CA    string
		Nodes map[string]struct{ Certificate string }
	}](t, manifestText(t, secrets))
	_, err := tls.X509KeyPair([]byte(manifest.CA), []byte(secrets["authority"].SecretString))
	require.NoError(t, err)
	authority := x509.NewCertPool()
	require.True(t, authority.AppendCertsFromPEM([]byte(manifest.CA)))

	for _, node := range d.Nodes() {
		keys := decode[map[string]string](t, secrets[node].SecretString)
		pair, err := tls.X509KeyPair([]byte(manifest.Nodes[node].Certificate), []byte(keys["tls_key"]))
		require.NoError(t, err)
		for _, name := range []string{node, d.Address(node), d.account.balancers(t)[0].DNSName} {
			_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: authority, DNSName: name})
			require.NoError(t, err)
		}
		hostKey, err := ssh.ParsePrivateKey([]byte(keys["ssh_key"]))
		require.NoError(t, err)
		require.Contains(t, d.Login().KnownHosts, d.Address(node)+" "+string(ssh.MarshalAuthorizedKey(hostKey.PublicKey())))
	}
}

func (d deployment) noSecretLeaks(t *testing.T) {
	secrets := d.account.secrets(t)
	state, err := os.ReadFile(d.Path("terraform.tfstate"))
	require.NoError(t, err)
	public := map[string]string{"the state": string(state), "the apply's output": d.ApplyOutput, "the manifest": manifestText(t, secrets)}
	t.Logf("%d secrets; the manifest has %d bytes", len(secrets), len(secrets["manifest"].SecretString))
	for node, instance := range d.account.instances(t) {
		userData := d.account.userData(t, instance)
		require.Less(t, len(userData), 16384)
		t.Logf("the user data of %s has %d bytes", node, len(userData))
		public["the user data of "+node] = userData
		for path, content := range writtenFiles(t, userData) {
			public[path+" of "+node] = content
		}
	}

	hidden := []string{"PRIVATE KEY"}
	delete(secrets, "manifest")
	for _, secret := range secrets {
		var content any
		if json.Unmarshal([]byte(secret.SecretString), &content) != nil {
			content = secret.SecretString
		}
		for _, value := range textsIn(content) {
			quoted, err := json.Marshal(value)
			require.NoError(t, err)
			hidden = append(hidden, value, string(quoted[1:len(quoted)-1]))
		}
	}
	require.Subset(t, hidden, []string{mailPassword, webhookURL, passphrase})
	if d.hasStore {
		require.Subset(t, hidden, []string{accessKey, secretKey})
	}
	for place, text := range public {
		require.False(t, slices.ContainsFunc(hidden, func(value string) bool { return strings.Contains(text, value) }), "%s holds a secret", place)
	}
}

// textsIn returns the strings of a JSON value, at any depth of objects.
func textsIn(value any) (texts []string) {
	switch value := value.(type) {
	case string:
		texts = []string{value}
	case object:
		for _, field := range value {
			texts = append(texts, textsIn(field)...)
		}
	}
	return texts
}

func manifestText(t *testing.T, secrets map[string]secret) string {
	t.Helper()
	reader, err := gzip.NewReader(strings.NewReader(unbase64(t, secrets["manifest"].SecretString)))
	require.NoError(t, err)
	text, err := io.ReadAll(reader)
	require.NoError(t, err)
	return string(text)
}

func writtenFiles(t *testing.T, userData string) map[string]string {
	t.Helper()
	var config struct {
		Files []struct{ Path, Content string } `yaml:"write_files"`
	}
	require.NoError(t, yaml.Unmarshal([]byte(userData), &config))
	files := map[string]string{}
	for _, file := range config.Files {
		files[file.Path] = unbase64(t, file.Content)
	}
	return files
}
