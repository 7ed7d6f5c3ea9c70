package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"os"
	"regexp"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
)

func (c lab) passwordsRotate(t *testing.T) {
	generated := func() string {
		config, err := pgx.ParseConfig(c.URI(t, "shop", "read_write"))
		require.NoError(t, err)
		return config.Password
	}
	roles := cluster.Vars{"app": cluster.Vars{}, "shop": cluster.Vars{}, "guest": cluster.Vars{"password": "first", "databases": []string{"shop"}}}
	c.Apply(t, cluster.Vars{"roles": roles, "databases": cluster.Vars{"app": cluster.Vars{"owner": "app"}, "shop": cluster.Vars{"owner": "shop"}}})

	c.unnoticed(t, func(cluster.Status) {
		const internal = "sudo cat /run/pgkeel/pgpass /run/pgkeel/pgbouncer-read_write.users /var/lib/postgresql/.ssh/id_ed25519"
		old, oldInternal := map[string]string{"shop": generated(), "guest": "first"}, c.Run(t, "pg1", internal)
		open, err := pgx.Connect(t.Context(), c.URI(t, "shop", "read_write"))
		require.NoError(t, err)
		defer open.Close(t.Context())
		require.NoError(t, open.Ping(t.Context()))

		roles["shop"], roles["guest"] = cluster.Vars{"password_version": 2}, cluster.Vars{"password": "second", "databases": []string{"shop"}}
		c.Apply(t, cluster.Vars{"credentials": cluster.Vars{"internal_version": 2}})
		assert.NoError(t, open.Ping(t.Context()), "a session outlasts its password")
		for role, password := range map[string]string{"shop": generated(), "guest": "second"} {
			for _, endpoint := range []string{"read_write", "read_only"} {
				_, err := c.login(t, endpoint, role, password, "shop", "SELECT ''")
				assert.NoError(t, err)
				_, err = c.login(t, endpoint, role, old[role], "shop", "SELECT ''")
				requireRefusal(t, err)
			}
		}
		oldPasswords := regexp.MustCompile(`\b\w{40}\b`).FindAllString(oldInternal, 2)
		require.Len(t, oldPasswords, 2)
		for _, secret := range oldPasswords {
			assert.NotContains(t, c.Run(t, "pg1", internal), secret)
		}
		assert.Equal(t, "pg2", c.Run(t, "pg1", "sudo -u postgres ssh -o BatchMode=yes pg2 hostname"))

		step(t, "a change of role needs every internal login anew")
		c.switchOver(t)
		c.WaitHealthy(t)
	})
}

// served returns the certificates that the poolers and the primary's PostgreSQL present.
func (c lab) served(t *testing.T) (leaves []*x509.Certificate) {
	t.Helper()
	for _, uri := range []string{c.URI(t, "app", "read_write"), c.URI(t, "app", "read_only"), c.NodeURI(t, c.Status(t).Primary)} {
		conn, err := pgx.Connect(t.Context(), uri)
		require.NoError(t, err)
		leaves = append(leaves, conn.PgConn().Conn().(*tls.Conn).ConnectionState().PeerCertificates[0])
		require.NoError(t, conn.Close(t.Context()))
	}
	return leaves
}

func (c lab) certificatesRotate(t *testing.T) {
	c.unnoticed(t, func(cluster.Status) {
		first := c.served(t)
		c.Apply(t, cluster.Vars{"credentials": cluster.Vars{"internal_version": 2, "certificate_version": 2, "certificate_days": 90}})
		second := c.served(t)
		for i, leaf := range second {
			assert.NotEqual(t, first[i].RawSubjectPublicKeyInfo, leaf.RawSubjectPublicKeyInfo)
			assert.Equal(t, 90*24*time.Hour, leaf.NotAfter.Sub(leaf.NotBefore))
		}

		step(t, "with 44 of the 90 days left in Terraform's books, a plain apply renews them")
		state, err := os.ReadFile(c.Path("terraform.tfstate"))
		require.NoError(t, err)
		soon := `"validity_end_time": "` + time.Now().AddDate(0, 0, 44).UTC().Format(time.RFC3339) + `"`
		ends := regexp.MustCompile(`"validity_end_time": ?"` + second[0].NotAfter.Format("2006-01") + `[^"]*"`)
		require.NoError(t, os.WriteFile(c.Path("terraform.tfstate"), ends.ReplaceAll(state, []byte(soon)), 0o600))
		c.Apply(t, nil)
		for i, leaf := range c.served(t) {
			assert.True(t, leaf.NotAfter.After(second[i].NotAfter))
		}
	})
}

func (c lab) theCallerBringsACA(t *testing.T) {
	root := newAuthority(t, "a root", nil)
	own, generated := newAuthority(t, "an intermediate", &root), c.CACertificate()
	credentials := func(ca any, trusted ...string) cluster.Vars {
		return cluster.Vars{"credentials": cluster.Vars{"internal_version": 2, "certificate_version": 2, "ca": ca, "trusted_cas": trusted}}
	}
	ca := cluster.Vars{"certificate": own.certificatePEM, "private_key": own.keyPEM}

	c.unnoticed(t, func(cluster.Status) {
		step(t, "in one step it would split the cluster, and is refused")
		c.refusedChange(t, credentials(ca), "the nodes do not trust the new CA yet")

		step(t, "the nodes and clients learn the new root; the CA signs; the old one goes")
		c.Apply(t, credentials(nil, root.certificatePEM))
		c.Apply(t, credentials(ca, root.certificatePEM, generated))
		c.Apply(t, credentials(ca, root.certificatePEM))
		for _, leaf := range c.served(t) {
			assert.Equal(t, "an intermediate", leaf.Issuer.CommonName)
		}
		assert.NotContains(t, c.CACertificate(), generated)
		c.switchOver(t)
		c.WaitHealthy(t)
	})

	step(t, "a client that knows only the root gets in")
	config, err := pgx.ParseConfig(c.URI(t, "app", "read_write"))
	require.NoError(t, err)
	config.TLSConfig.RootCAs = x509.NewCertPool()
	config.TLSConfig.RootCAs.AddCert(root.certificate)
	_, err = tryQuery(t, config, "SELECT ''")
	assert.NoError(t, err)
}

type authority struct {
	certificate            *x509.Certificate
	key                    *ecdsa.PrivateKey
	certificatePEM, keyPEM string
}

// newAuthority makes a root if it is given no parent.
func newAuthority(t *testing.T, name string, parent *authority) authority {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	a := authority{key: key, certificate: &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(20, 0, 0),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}}
	if parent == nil {
		parent = &a
	}
	der, err := x509.CreateCertificate(rand.Reader, a.certificate, parent.certificate, key.Public(), parent.key)
	require.NoError(t, err)
	a.certificate, err = x509.ParseCertificate(der)
	require.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	a.certificatePEM = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	a.keyPEM = string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))
	return a
}
