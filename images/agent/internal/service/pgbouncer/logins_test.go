package pgbouncer

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestALoginThatHangsHasEndedBeforeTheKill(t *testing.T) {
	var login yielding
	var over atomic.Bool
	begun, result := make(chan struct{}), make(chan error, 1)
	go func() {
		result <- login.run(t.Context(), func(ctx context.Context) error {
			close(begun)
			<-ctx.Done()
			time.Sleep(20 * time.Millisecond) // hanging up takes a moment
			over.Store(true)
			return ctx.Err()
		})
	}()
	<-begun

	require.NoError(t, login.displace(func() error {
		assert.True(t, over.Load())
		return nil
	}))
	require.ErrorIs(t, <-result, context.Canceled)
	assert.NoError(t, login.run(t.Context(), context.Context.Err), "the next one is left alone")
}
