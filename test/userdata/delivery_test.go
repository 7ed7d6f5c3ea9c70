package userdata

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
	"golang.org/x/crypto/ssh"
)

// Text that means something to YAML, jinja, HCL, JSON, a shell, SQL or a URI.
const (
	awkwardRole     = `Zoë "O'Brien": {{ x }} a+b@c`
	awkwardDatabase = `Café-DB #1/50%?a=b&日本`
	awkwardPassword = ` p'a"s$s:w#o\r\\d ${x} %{y} {% z %} $(id) +%20@/<é>🐘 `
	awkwardSetting  = `%m 'x' "y" \ # ${z}: `
	awkwardKey      = `ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIJWo92PtrEe7lRDzscC6dVP4dM7mPdzAEB8vfXW8X2xK Zoë's "laptop": #2 {{ x }}`
)

var awkwardInputs = object{
	"name":                "Orders-Prod",
	"topology":            "two-replica",
	"roles":               object{awkwardRole: object{"password": awkwardPassword}, "no": object{}},
	"databases":           object{awkwardDatabase: object{"owner": awkwardRole}},
	"postgresql_settings": object{"Log_Line_Prefix": awkwardSetting},
	"ssh_authorized_keys": []string{awkwardKey + "\n"},
}

type spec struct {
	Roles     map[string]any
	Databases map[string]struct{ Owner string }
	Settings  map[string]string `json:"postgresql_settings"`
}

type secrets struct {
	Internal map[string]string
	Roles    map[string]string
	TLS      struct{ CA, Certificate, Key string }
}

type cloudConfig struct {
	Hostname string
	Users    []struct {
		Name string
		Keys []string `yaml:"ssh_authorized_keys"`
	}
	HostKeys map[string]string                                    `yaml:"ssh_keys"`
	Files    []struct{ Path, Owner, Permissions, Content string } `yaml:"write_files"`
}

func TestWhatReachesTheNodes(t *testing.T) {
	cluster := newModule(t)
	out, shown := cluster.apply(t, awkwardInputs)

	for node, address := range addresses {
		config := parseUserData(t, out.UserData.Value[node])
		specText := config.file(t, "/etc/pgkeel/spec.json", "root:root 0644")
		secretsText := config.file(t, "/etc/pgkeel/secrets.json", "root:postgres 0640")
		nodeSecrets := decode[secrets](t, secretsText)

		t.Run(node+" knows itself and its peers", func(t *testing.T) {
			assert.Equal(t, node, config.Hostname)
			assert.Equal(t, node+"\n", config.file(t, "/etc/pgkeel/node", "root:root 0644"))
			for peer, peerAddress := range addresses {
				assert.Contains(t, config.file(t, "/etc/hosts", "root:root 0644"), peerAddress+" "+peer+"\n")
			}
		})

		t.Run(node+" gets awkward text byte for byte", func(t *testing.T) {
			nodeSpec := decode[spec](t, specText)
			assert.Contains(t, nodeSpec.Roles, awkwardRole)
			assert.Equal(t, awkwardRole, nodeSpec.Databases[awkwardDatabase].Owner)
			assert.Equal(t, awkwardSetting, nodeSpec.Settings["log_line_prefix"])
			assert.Equal(t, awkwardPassword, nodeSecrets.Roles[awkwardRole])
			assert.Contains(t, config.Users[0].Keys, awkwardKey)
		})

		t.Run(node+" is pushed what it booted with", func(t *testing.T) {
			assert.Equal(t, out.Spec.Value, specText)
			var pushed struct {
				Spec, Secrets json.RawMessage
				Trust         map[string]string
				PostgresKey   string `json:"postgres_key"`
			}
			require.NoError(t, json.Unmarshal([]byte(out.Configurations.Value[node]), &pushed))
			assert.JSONEq(t, specText, string(pushed.Spec))
			assert.JSONEq(t, secretsText, string(pushed.Secrets))
			assert.Equal(t, out.SSH.Value.KnownHosts, pushed.Trust["known_hosts"])
			assert.Contains(t, pushed.PostgresKey, "PRIVATE KEY")
		})

		t.Run(node+" has a certificate for its name, its address and the endpoint", func(t *testing.T) {
			assert.Equal(t, out.CACertificate.Value, nodeSecrets.TLS.CA)
			roots := x509.NewCertPool()
			require.True(t, roots.AppendCertsFromPEM([]byte(nodeSecrets.TLS.CA)))
			pair, err := tls.X509KeyPair([]byte(nodeSecrets.TLS.Certificate), []byte(nodeSecrets.TLS.Key))
			require.NoError(t, err)
			assert.Equal(t, node, pair.Leaf.Subject.CommonName)

			for _, host := range []string{node, address, endpointHost} {
				for _, usage := range []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth} {
					_, err := pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: host, KeyUsages: []x509.ExtKeyUsage{usage}})
					require.NoError(t, err, host)
				}
			}
		})

		t.Run(node+" is pinned, and trusts the operator and its peers", func(t *testing.T) {
			knownHosts := config.file(t, "/etc/ssh/ssh_known_hosts", "root:root 0644")
			assert.Equal(t, out.SSH.Value.KnownHosts, knownHosts)
			assert.Contains(t, knownHosts, node+","+address+" "+publicKey(t, config.HostKeys["ed25519_private"])+"\n")

			assert.Equal(t, out.SSH.Value.User, config.Users[0].Name)
			assert.Contains(t, config.Users[0].Keys, publicKey(t, out.SSH.Value.PrivateKey))

			authorized := config.file(t, "/var/lib/postgresql/.ssh/authorized_keys", "postgres:postgres 0600")
			for peer := range addresses {
				peerKey := parseUserData(t, out.UserData.Value[peer]).file(t, "/var/lib/postgresql/.ssh/id_ed25519", "postgres:postgres 0600")
				assert.Equal(t, `restrict,from="10.1.2.11,10.1.2.12,10.1.2.13,10.1.2.19" `+publicKey(t, peerKey)+"\n", authorized)
			}
		})
	}

	t.Run("URIs decode to the awkward text", func(t *testing.T) {
		for way, port := range map[string]string{"read_write": "6432", "read_only": "6433", "direct": "5432", "balanced": "9999"} {
			uri, err := url.Parse(out.ConnectionURIs.Value[awkwardDatabase][way])
			require.NoError(t, err)
			password, _ := uri.User.Password()
			assert.Equal(t,
				[]string{"postgresql", awkwardRole, awkwardPassword, endpointHost + ":" + port, "/" + awkwardDatabase, "sslmode=verify-full"},
				[]string{uri.Scheme, uri.User.Username(), password, uri.Host, uri.Path, uri.RawQuery})
		}
	})

	t.Run("the second plan is empty", func(t *testing.T) {
		assert.Contains(t, cluster.mustRun(t, "plan"), "No changes.")
	})

	t.Run("neither the apply nor a later plan shows a secret", func(t *testing.T) {
		cluster.setInputs(t, object{"roles": object{"no": object{}, "new": object{"password": "hunter2"}}})
		shown += cluster.mustRun(t, "plan")
		require.Contains(t, shown, "Changes to Outputs")

		known := secretsOf(t, out, "pg1")
		for _, secret := range []string{"hunter2", "$(id)", known.Roles["no"], known.Internal["repmgr"], known.Internal["pooler"], "PRIVATE KEY"} {
			assert.NotContains(t, shown, secret)
		}
	})
}

func TestAddingARoleAndANodeChangesNoOtherCredential(t *testing.T) {
	cluster := newModule(t)
	before, _ := cluster.apply(t, object{"roles": object{"app": object{}}})
	after, _ := cluster.apply(t, object{"roles": object{"added": object{}, "app": object{}}, "topology": "two-replica"})

	for _, node := range []string{"pg1", "pg2", "witness"} {
		kept := secretsOf(t, after, node)
		require.Contains(t, kept.Roles, "added")
		delete(kept.Roles, "added")
		assert.Equal(t, secretsOf(t, before, node), kept, node)
	}
	assert.Equal(t, before.SSH.Value.PrivateKey, after.SSH.Value.PrivateKey)
	assert.Subset(t, strings.Split(after.SSH.Value.KnownHosts, "\n"), strings.Split(before.SSH.Value.KnownHosts, "\n"))
}

func secretsOf(t *testing.T, out outputs, node string) secrets {
	t.Helper()
	return decode[struct{ Secrets secrets }](t, out.Configurations.Value[node]).Secrets
}

func parseUserData(t *testing.T, text string) cloudConfig {
	t.Helper()
	var config cloudConfig
	require.NoError(t, yaml.Unmarshal([]byte(text), &config))
	require.Len(t, config.Users, 1)
	return config
}

// file returns the content that cloud-init would write, and checks its owner and mode.
func (c cloudConfig) file(t *testing.T, path, access string) string {
	t.Helper()
	for _, file := range c.Files {
		if file.Path == path {
			assert.Equal(t, access, file.Owner+" "+file.Permissions, path)
			content, err := base64.StdEncoding.DecodeString(file.Content)
			require.NoError(t, err)
			return string(content)
		}
	}
	require.FailNow(t, "the user data lacks "+path)
	return ""
}

func publicKey(t *testing.T, privateKey string) string {
	t.Helper()
	signer, err := ssh.ParsePrivateKey([]byte(privateKey))
	require.NoError(t, err)
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(signer.PublicKey())))
}
