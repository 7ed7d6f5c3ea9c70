package aws

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
)

const (
	storePort   = 9443
	storeBucket = "a-store-of-our-own"
	passphrase  = `a passphrase = with #signs, and "quotes"`
	accessKey   = "THE0ACCESS0KEY"
	secretKey   = "the/secret+key"
)

// startStore returns the input backup for a bucket in moto.
func startStore(t *testing.T, a *account) object {
	t.Helper()
	call[object](t, a, "s3 create_bucket", object{"Bucket": storeBucket, "CreateBucketConfiguration": object{"LocationConstraint": a.region}})
	return object{"passphrase": passphrase, "s3": serveBucket(t, storeBucket, motosS3)}
}

var motosS3 = httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "127.0.0.1:" + motoPort})

// serveBucket puts a store behind TLS, which is all that pgBackRest speaks, and returns the attribute s3 for it.
// With keys, no container asks a metadata service for a role.
func serveBucket(t *testing.T, bucket string, store http.Handler) object {
	t.Helper()
	return serveBucketAt(t, hostAddress, storePort, bucket, store)
}

func serveBucketAt(t *testing.T, address string, port int, bucket string, store http.Handler) object {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "the store"}, IPAddresses: []net.IP{net.ParseIP(address)},
		NotBefore: time.Now(), NotAfter: time.Now().AddDate(0, 0, 1), IsCA: true, BasicConstraintsValid: true,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)

	// On all addresses, since that one comes with the containers' network.
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", fmt.Sprint(":", port))
	require.NoError(t, err)
	server := httptest.NewUnstartedServer(store)
	require.NoError(t, server.Listener.Close())
	server.Listener, server.TLS = listener, &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}}}
	server.StartTLS()
	t.Cleanup(server.Close)

	return object{
		"bucket": bucket, "endpoint": fmt.Sprint(address, ":", port), "path_style": true,
		"access_key": accessKey, "secret_key": secretKey,
		"ca_certificate": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})),
	}
}

// walReachesTheStore has the primary finish a segment.
func (d deployment) walReachesTheStore(t *testing.T) {
	segment := d.SQL(t, d.Status(t).Primary, "SELECT pg_walfile_name(pg_create_restore_point('sent'))")
	d.SQL(t, d.Status(t).Primary, "SELECT pg_switch_wal()")
	d.awaitEncrypted(t, "archive", "/"+segment+"-")
}

func (d deployment) aBackupIsRestoredFromTheStore(t *testing.T) {
	before := d.account.objects(t, storeBucket)
	d.Run(t, "witness", "sudo pgkeel backup")
	made := slices.DeleteFunc(d.account.objects(t, storeBucket), func(key string) bool {
		return slices.Contains(before, key) || !strings.HasSuffix(key, "/backup.manifest")
	})
	require.NotEmpty(t, made, "the store has no new backup")
	d.awaitEncrypted(t, "backup", made[0])

	t.Log(d.Run(t, "witness", "sudo pgkeel drill 2>&1"))
}

func (d deployment) backupsGoOnWithoutTheWitness(t *testing.T) {
	before := d.WaitHealthy(t)
	d.Inject(t, cluster.PowerOff, "witness")
	d.WaitFor(t, "the witness is missed", func(s cluster.Status) bool { return s.Node("witness").State == "unreachable" })

	t.Log("one that is asked for runs on the primary, and restores")
	require.Regexp(t, "(?s)This runs on "+before.Primary+".*The differential backup", d.Run(t, before.Sync[0], "sudo pgkeel backup 2>&1"))
	require.Contains(t, d.Run(t, before.Primary, "sudo pgkeel drill"), "passed pg_amcheck")

	t.Log("so does the next night's, once that one is made to look two days old")
	asked := d.Status(t).Jobs["backup"]
	d.Run(t, before.Primary, `sudo sed -i -e '/"checksum"/d' -e "s/\(\"started\": \"\)[0-9-]*/\1$(date -u -d '2 days ago' +%F)/" /var/lib/pgkeel/jobs/backup.json && sudo systemctl restart pgkeel`)
	scheduled := d.WaitFor(t, "a backup has run unasked", func(s cluster.Status) bool { return s.Jobs["backup"].Started.After(asked.Started) }).Jobs["backup"]
	require.False(t, scheduled.Failed, scheduled.Summary)

	d.Inject(t, cluster.PowerOn, "witness")
	d.WaitHealthy(t)
}

// awaitEncrypted waits for an object in that folder of the repository, with that text in its key.
func (d deployment) awaitEncrypted(t *testing.T, folder, text string) {
	t.Helper()
	var found string
	cluster.Eventually(t, "the store has "+text, func() error {
		keys := d.account.objects(t, storeBucket)
		for _, found = range keys {
			if strings.HasPrefix(found, d.account.cluster+"/"+folder+"/") && strings.Contains(found, text) {
				return nil
			}
		}
		return fmt.Errorf("it has %v", keys)
	})
	content := d.account.objectText(t, storeBucket, found)
	require.True(t, strings.HasPrefix(content, "Salted__"), "%s starts with %.16q, and not as OpenSSL's ciphertext does", found, content)
}
