package importing

import (
	"context"
	"fmt"
	"log"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/service/forwarding"
)

// poolers are those of two pgkeel clusters. They only spare the clients an error: no write depends on them for its safety.
// A nil one does nothing.
type poolers struct {
	link *link
	back bool
	// old are the poolers of the side that has had the writes, and next those of the side that gets them.
	old, next cluster
	// forgone is set if the old ones are to keep their clients.
	forgone bool
}

type cluster struct {
	side
	destination forwarding.Destination
}

// findPoolers returns nil unless the source can forward, and can be forwarded to.
func findPoolers(ctx context.Context, l *link, back bool) (*poolers, error) {
	const query = `SELECT current_setting('pgkeel.node_addresses', true) IS NOT NULL`
	if isPgkeel, err := one[bool](ctx, l.source, query); !isPgkeel || l.login.CACertificate == "" {
		return nil, err
	}
	p := &poolers{link: l, back: back}
	if err := p.connect(ctx); err != nil {
		p.close(ctx)
		return nil, err
	}
	source := p.old
	if back {
		source = p.next
	}
	if offered, err := forwarding.Offered(ctx, source.Conn); !offered {
		p.close(ctx)
		return nil, source.wrap(err)
	}
	return p, nil
}

func (p *poolers) connect(ctx context.Context) (err error) {
	l := p.link
	source := cluster{side{name: l.source.name}, forwarding.Destination{Host: l.login.Host, CA: l.login.CACertificate}}
	target := cluster{side{name: l.target.name}, forwarding.Destination{Host: l.config.Endpoint.Host, CA: l.config.Secrets.TLS.CA}}
	if source.Conn, err = l.login.connect(ctx, forwarding.Database, nil); err == nil {
		target.Conn, err = local(l.config, forwarding.Database).Connect(ctx)
	}
	if p.old, p.next = source, target; p.back {
		p.old, p.next = target, source
	}
	return err
}

func (p *poolers) close(ctx context.Context) {
	if p != nil {
		(&link{source: p.old.side, target: p.next.side}).close(ctx)
	}
}

func (p *poolers) ask(ctx context.Context, of cluster, request forwarding.Request) error {
	request.Databases = p.link.login.Databases
	if err := request.Send(ctx, of.Conn); err != nil {
		return fmt.Errorf("the poolers of %s: %w", of.name, err)
	}
	return nil
}

// rehearse has each node of the old side log in to the new one as a client.
func (p *poolers) rehearse(ctx context.Context, moves []*move) error {
	if p == nil {
		return nil
	}
	logins := map[string][]string{}
	for _, m := range moves {
		var err error
		if logins[m.database], err = m.shareVerifiers(ctx); err != nil {
			return err
		}
	}
	return p.ask(ctx, p.old, forwarding.Request{Step: forwarding.Rehearse, Destination: p.next.destination, Logins: logins, Patience: 3 * decide.DrainLimit})
}

// hold begins with the poolers that forward to the others since an earlier cutover, so that their transactions can end.
func (p *poolers) hold(ctx context.Context) error {
	if p == nil || p.forgone {
		return nil
	}
	request := forwarding.Request{Step: forwarding.Hold, Patience: decide.DrainLimit}
	if err := p.ask(ctx, p.next, request); err != nil {
		return err
	}
	return p.ask(ctx, p.old, request)
}

// forward ends the earlier forwarding first, or clients would go round in a circle.
func (p *poolers) forward(ctx context.Context) error {
	if p == nil {
		return nil
	}
	if err := p.ask(ctx, p.next, forwarding.Request{Step: forwarding.Keep, Patience: decide.DrainLimit}); err != nil {
		return err
	}
	step := forwarding.Forward
	if p.forgone {
		step = forwarding.Keep
	}
	return p.ask(ctx, p.old, forwarding.Request{Step: step, Patience: decide.DrainLimit})
}

// release ends a hold, which would also end by itself.
func (p *poolers) release(ctx context.Context) {
	if p == nil {
		return
	}
	p.close(ctx)
	err := p.connect(ctx)
	for _, of := range []cluster{p.old, p.next} {
		if err == nil {
			err = p.ask(ctx, of, forwarding.Request{Step: forwarding.Release, Patience: decide.DrainLimit})
		}
	}
	if err != nil {
		log.Printf("The poolers may hold their clients for up to %s: %v", forwarding.HoldLimit, err)
	}
}
