package pgbouncer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/model/spec"
)

// Writers names the processes that read_write may have. The units of the image know these names.
var Writers = []string{"read_write", "read_write_2", "read_write_3", "read_write_4"}

// Reader names the first process of read_only.
const Reader = "read_only"

// coresPerProcess leaves most cores to PostgreSQL. A process can use only one.
const coresPerProcess = 4

// WritersOn returns those that run on a node.
func WritersOn(node spec.Node) []string {
	return Writers[:min(max(node.CPUs/coresPerProcess, 1), len(Writers))]
}

// Endpoint is the processes that share a port. The kernel deals the clients out among them.
type Endpoint []*Pooler

// ReadWrite returns the poolers before the primary.
func ReadWrite(c spec.Config) (endpoint Endpoint) {
	for _, name := range WritersOn(c.Node()) {
		endpoint = append(endpoint, newPooler(c, name, c.Ports.ReadWrite))
	}
	return endpoint
}

// All returns a node's poolers.
func All(c spec.Config) []*Pooler { return append(ReadWrite(c), ReadOnly(c)...) }

// Follow takes each pooler from whatever state it is in to the route. It reports whether they all
// hold their clients with no transaction open.
func (e Endpoint) Follow(ctx context.Context, route Route) (quiet bool, err error) {
	var following sync.WaitGroup
	each, errs := make([]bool, len(e)), make([]error, len(e))
	for i, backend := range deal(e.backends(ctx, route), route.Backends) {
		following.Go(func() { each[i], errs[i] = e[i].follow(ctx, backend, route) })
	}
	following.Wait()
	return !slices.Contains(each, false), errors.Join(errs...)
}

// backends returns where the poolers point. Those that an earlier agent has led are asked, if there is a choice.
func (e Endpoint) backends(ctx context.Context, route Route) (backends []string) {
	for _, pooler := range e {
		if pooler.backend == "" && len(route.Backends) > 1 {
			now, _ := pooler.look(ctx) // one that does not run points nowhere
			pooler.backend = now.backend
		}
		backends = append(backends, pooler.backend)
	}
	return backends
}

// StopSurplus ends the processes of a node that has had more cores. Nobody would lead them to the next primary.
func StopSurplus(ctx context.Context, node spec.Node) error {
	for _, name := range Writers[len(WritersOn(node)):] {
		up, err := Daemon(name).Up(ctx)
		if up {
			err = Daemon(name).Stop(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// socketDirectory keeps apart the consoles of the processes that share a port.
func socketDirectory(name string) string {
	if name != Writers[0] && name != Reader {
		return paths.Sockets + "/" + name
	}
	return paths.Sockets
}

// sharing has the settings with which a cancel request finds its session, whichever process it comes to.
func (p *Pooler) sharing() string {
	peers := WritersOn(p.config.Node())
	if p.reads() {
		peers = Readers // a read replica that is added brings one more
	}
	text := fmt.Sprintf("so_reuseport = 1\npeer_id = %d\n\n[peers]\n", slices.Index(peers, p.name)+1)
	for i, name := range peers {
		text += fmt.Sprintf("%d = host=%s port=%d\n", i+1, socketDirectory(name), p.port)
	}
	return text
}
