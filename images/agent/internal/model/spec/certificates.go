package spec

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"time"
)

// TLS presents this node's certificate, and trusts only the cluster's CAs, as client and as server.
func (c Config) TLS() (*tls.Config, error) {
	certificate, err := tls.X509KeyPair([]byte(c.Secrets.TLS.Certificate), []byte(c.Secrets.TLS.Key))
	if err != nil {
		return nil, fmt.Errorf("secrets: certificate: %w", err)
	}
	authority := x509.NewCertPool()
	if !authority.AppendCertsFromPEM([]byte(c.Secrets.TLS.CA)) {
		return nil, errors.New("secrets: the CA is not a PEM certificate")
	}
	return &tls.Config{
		Certificates: []tls.Certificate{certificate},
		RootCAs:      authority,
		ClientCAs:    authority,
		ClientAuth:   tls.RequireAndVerifyClientCert,
		MinVersion:   tls.VersionTLS13,
	}, nil
}

// chainTo returns the path from this node's certificate to a CA that the other configuration trusts.
// It judges as of the day of issue, since an expired certificate must still be replaceable.
func (c Config) chainTo(other Config) ([]*x509.Certificate, error) {
	own, err := c.TLS()
	if err != nil {
		return nil, err
	}
	theirs, err := other.TLS()
	if err != nil {
		return nil, err
	}
	leaf := own.Certificates[0].Leaf
	intermediates := x509.NewCertPool()
	intermediates.AppendCertsFromPEM([]byte(c.Secrets.TLS.Certificate))
	chains, err := leaf.Verify(x509.VerifyOptions{Roots: theirs.RootCAs, Intermediates: intermediates, CurrentTime: leaf.NotBefore})
	if err != nil {
		return nil, fmt.Errorf("secrets: certificate: %w", err)
	}
	return chains[0], nil
}

// checkTrust keeps the nodes that have a change and those that await it from refusing each other.
func (c Config) checkTrust(next Config) error {
	if _, err := next.chainTo(c); err != nil {
		return errors.New("the nodes do not trust the new CA yet: apply it in credentials.trusted_cas first, and hand it to the clients")
	}
	if _, err := c.chainTo(next); err != nil {
		return errors.New("the nodes still use the old CA: keep it in credentials.trusted_cas until the apply after this one")
	}
	return nil
}

// Chain returns this node's certificate, and those of the CAs above it.
func (c Config) Chain() []*x509.Certificate {
	chain, _ := c.chainTo(c) // checked when the configuration was parsed
	return chain
}

// ExpiryWarnings name the certificates in this node's chain that are in the last fifth of their life.
// Terraform renews a node's before that, at any apply.
func (c Config) ExpiryWarnings(now time.Time) (warnings []string) {
	for _, certificate := range c.Chain() {
		if end := certificate.NotAfter; end.Sub(now) < end.Sub(certificate.NotBefore)/5 {
			remedy := "run terraform apply to renew it"
			if certificate.IsCA {
				remedy = "move to another CA"
			}
			warnings = append(warnings, fmt.Sprintf("The certificate of %q ends on %s: %s.", certificate.Subject.CommonName, end.Format(time.DateOnly), remedy))
		}
	}
	return warnings
}
