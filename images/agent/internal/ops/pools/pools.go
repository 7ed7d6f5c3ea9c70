// Package pools shares a server's connections out among the pools of all nodes. pgbouncer has no limit across its pools.
package pools

import (
	"context"
	"errors"
	"sync/atomic"

	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/service/pgbouncer"
)

// Sizer works on this node's poolers.
type Sizer struct {
	config  spec.Config
	poolers []*pgbouncer.Pooler
	inUse   atomic.Pointer[map[string]int]
}

// NewSizer returns one that has counted nothing yet.
func NewSizer(c spec.Config) *Sizer {
	s := &Sizer{config: c, poolers: pgbouncer.All(c)}
	s.inUse.Store(new(map[string]int))
	return s
}

// InUse is this node's part for the others to count: its pools in use, by server.
func (s *Sizer) InUse() map[string]int { return *s.inUse.Load() }

// Resize gives each pool its share, and returns what it saw. It leaves out a pooler that does not answer,
// which the routing tells of.
func (s *Sizer) Resize(ctx context.Context, statuses report.NodeStatuses) (seen []pgbouncer.Usage, err error) {
	own := map[string]int{}
	var answering []*pgbouncer.Pooler
	for _, pooler := range s.poolers {
		if usage, err := pooler.Usage(ctx); err == nil {
			answering, seen = append(answering, pooler), append(seen, usage)
			own[usage.Backend] += usage.InUse()
		}
	}
	s.inUse.Store(&own)

	for i, usage := range seen {
		total := own[usage.Backend]
		for name, peer := range statuses {
			if name != s.config.Self {
				total += peer.Pools[usage.Backend]
			}
		}
		seen[i].PoolSize = s.config.PoolSize(total, statuses[usage.Backend].Direct)
		err = errors.Join(err, answering[i].Resize(ctx, usage, seen[i].PoolSize))
	}
	return seen, err
}
