package ledger

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Idlers are clients that keep a connection open, with no transaction.
type Idlers struct {
	clients []*client
	// probe adds no row, and only a primary takes it.
	probe string
}

// AddIdlers returns once each of them has had a statement answered.
func (l *Ledger) AddIdlers(t *testing.T, count int) *Idlers {
	t.Helper()
	return l.addIdlers(t, count, Deadline)
}

func (l *Ledger) addIdlers(t *testing.T, count int, patience time.Duration) *Idlers {
	t.Helper()
	idlers := &Idlers{probe: "INSERT INTO " + l.table + " SELECT 0 WHERE false"}
	for range count {
		idler := &client{uri: l.uri, patience: patience}
		t.Cleanup(idler.disconnect)
		_, err := idler.exec(idlers.probe)
		require.NoError(t, err)
		idlers.clients = append(idlers.clients, idler)
	}
	return idlers
}

// Kept counts those whose first connection still leads to a primary.
func (i *Idlers) Kept() int {
	var kept atomic.Int32
	var asking sync.WaitGroup
	for _, idler := range i.clients {
		asking.Go(func() {
			if idler.conn == nil {
				return
			}
			if result, _ := idler.exec(i.probe); result == acknowledged {
				kept.Add(1)
			}
		})
	}
	asking.Wait()
	return int(kept.Load())
}
