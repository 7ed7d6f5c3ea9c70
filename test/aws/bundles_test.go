package aws

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"
)

// bundleCache serves the parts of pgBackRest's bundles, which never change. A restore asks for thousands, and moto reads the whole bundle for each.
type bundleCache struct{ bundles sync.Map }

func cacheBundles(t *testing.T) {
	motosS3.Transport = new(bundleCache)
	t.Cleanup(func() { motosS3.Transport = nil })
}

func (c *bundleCache) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method != http.MethodGet || !strings.Contains(r.URL.Path, "/bundle/") {
		return http.DefaultTransport.RoundTrip(r)
	}
	bundle, cached := c.bundles.Load(r.URL.Path)
	if !cached {
		whole := r.Clone(r.Context())
		whole.Header.Del("Range")
		response, err := http.DefaultTransport.RoundTrip(whole)
		if err != nil || response.StatusCode != http.StatusOK {
			return response, err
		}
		defer response.Body.Close()
		if bundle, err = io.ReadAll(response.Body); err != nil {
			return nil, err
		}
		c.bundles.Store(r.URL.Path, bundle)
	}
	answer := httptest.NewRecorder()
	http.ServeContent(answer, r, "", time.Time{}, bytes.NewReader(bundle.([]byte)))
	return answer.Result(), nil
}
