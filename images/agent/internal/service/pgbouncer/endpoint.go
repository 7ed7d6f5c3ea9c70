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

// Reader names the process of read_only.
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

// ReadOnly returns the pooler before a standby.
func ReadOnly(c spec.Config) Endpoint { return Endpoint{newPooler(c, Reader, c.Ports.ReadOnly)} }

// All returns a node's poolers.
func All(c spec.Config) []*Pooler { return append(ReadWrite(c), ReadOnly(c)...) }

// Follow takes each pooler from whatever state it is in to the route. It reports whether they all
// hold their clients with no transaction open.
func (e Endpoint) Follow(ctx context.Context, route Route) (quiet bool, err error) {
	var following sync.WaitGroup
	each, errs := make([]bool, len(e)), make([]error, len(e))
	for i, pooler := range e {
		following.Go(func() { each[i], errs[i] = pooler.follow(ctx, route) })
	}
	following.Wait()
	return !slices.Contains(each, false), errors.Join(errs...)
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
	if slices.Index(Writers, name) > 0 {
		return paths.Sockets + "/" + name
	}
	return paths.Sockets
}

// sharing has the settings with which a cancel request finds its session, whichever process it comes to.
func (p *Pooler) sharing() string {
	if p.name == Reader {
		return ""
	}
	text := fmt.Sprintf("so_reuseport = 1\npeer_id = %d\n\n[peers]\n", slices.Index(Writers, p.name)+1)
	for i, name := range WritersOn(p.config.Node()) {
		text += fmt.Sprintf("%d = host=%s port=%d\n", i+1, socketDirectory(name), p.port)
	}
	return text
}
