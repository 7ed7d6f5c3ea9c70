package routing

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestHealthHoldsOnlyForItsPeriod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var health Health
		answer := func() int {
			recorder := httptest.NewRecorder()
			health.ServeHTTP(recorder, nil)
			return recorder.Code
		}

		require.Equal(t, http.StatusServiceUnavailable, answer())
		health.MarkHealthy(time.Minute)
		require.Equal(t, http.StatusOK, answer())
		health.MarkUnhealthy()
		require.Equal(t, http.StatusServiceUnavailable, answer())
		health.MarkHealthy(time.Minute)
		time.Sleep(2 * time.Minute)
		require.Equal(t, http.StatusServiceUnavailable, answer())
	})
}
