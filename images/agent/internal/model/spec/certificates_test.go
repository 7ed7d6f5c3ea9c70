package spec

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var issued = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

// withNewCA returns a node whose certificate lasted 100 days, and has long expired.
func withNewCA(t *testing.T) (c Config) {
	encode := func(kind string, der []byte, err error) string {
		require.NoError(t, err)
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	public, key, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, err)
	ca := &x509.Certificate{Subject: pkix.Name{CommonName: "CA"}, NotBefore: issued, NotAfter: issued.AddDate(30, 0, 0), IsCA: true, BasicConstraintsValid: true}
	der, err := x509.CreateCertificate(rand.Reader, ca, ca, public, key)
	c.Secrets.TLS.CA = encode("CERTIFICATE", der, err)
	leaf := &x509.Certificate{Subject: pkix.Name{CommonName: "pg1"}, NotBefore: issued, NotAfter: issued.AddDate(0, 0, 100)}
	der, err = x509.CreateCertificate(rand.Reader, leaf, ca, public, key)
	c.Secrets.TLS.Certificate = encode("CERTIFICATE", der, err)
	der, err = x509.MarshalPKCS8PrivateKey(key)
	c.Secrets.TLS.Key = encode("PRIVATE KEY", der, err)
	return c
}

func TestACAChangesOnlyThroughAnOverlapOfTrust(t *testing.T) {
	old, next := withNewCA(t), withNewCA(t)
	oldBoth, nextBoth := old, next
	oldBoth.Secrets.TLS.CA += next.Secrets.TLS.CA
	nextBoth.Secrets.TLS.CA += old.Secrets.TLS.CA

	assert.ErrorContains(t, old.CheckChange(nextBoth), "do not trust the new CA yet")
	assert.ErrorContains(t, oldBoth.CheckChange(next), "still use the old CA")
	assert.NoError(t, old.CheckChange(oldBoth))
	assert.NoError(t, oldBoth.CheckChange(nextBoth))
	assert.NoError(t, nextBoth.CheckChange(next))
}

func TestACertificateWarnsInItsLastFifth(t *testing.T) {
	c := withNewCA(t)
	assert.Empty(t, c.ExpiryWarnings(issued.AddDate(0, 0, 79)))
	assert.Equal(t, []string{`The certificate of "pg1" ends on 2020-04-10: run terraform apply to renew it.`}, c.ExpiryWarnings(issued.AddDate(0, 0, 81)))
}
