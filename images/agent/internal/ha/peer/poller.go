package peer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/host/pace"
	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/service/postgres"
)

// Answers is what a Poller has gathered.
type Answers struct {
	Statuses map[string]decide.Heard[report.NodeStatus]
	// PrimaryAnswered is when a node's PostgreSQL last committed while its agent was down.
	PrimaryAnswered map[string]time.Time
	Links           map[string]decide.Link
	// Complete is set once every peer but the read replicas has answered or failed to.
	Complete bool
}

// Poller keeps asking every peer.
type Poller struct {
	config spec.Config
	pace   *pace.Pace
	client *http.Client
	links  map[string]*link

	mu      sync.Mutex
	answers Answers
	asked   map[string]time.Time
}

// NewPoller returns a poller that does nothing until it is run.
func NewPoller(c spec.Config, pace *pace.Pace) *Poller {
	mutual, _ := c.TLS() // checked when the configuration was parsed
	timeout := max(c.Timing().Detection, time.Second)
	links := map[string]*link{}
	for name := range c.Nodes {
		links[name] = &link{address: address(c, name), round: c.Timing().Probe(), suspected: make(chan struct{}, 1)}
	}
	return &Poller{
		config: c, pace: pace, links: links, asked: map[string]time.Time{},
		answers: Answers{Statuses: map[string]decide.Heard[report.NodeStatus]{}, PrimaryAnswered: map[string]time.Time{}},
		client: &http.Client{Timeout: timeout, Transport: &http.Transport{
			TLSClientConfig: mutual, TLSHandshakeTimeout: timeout, IdleConnTimeout: 30 * time.Second, MaxIdleConnsPerHost: 8,
			DialContext: (&net.Dialer{Timeout: timeout}).DialContext, DisableCompression: true,
		}},
	}
}

// Answers returns a copy of the latest.
func (p *Poller) Answers() Answers {
	links := make(map[string]decide.Link, len(p.links))
	for name, link := range p.links {
		links[name] = link.judged()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	complete := !slices.ContainsFunc(p.config.CoreNodes(), func(name string) bool {
		_, asked := p.asked[name]
		return !asked && name != p.config.Self
	})
	return Answers{maps.Clone(p.answers.Statuses), maps.Clone(p.answers.PrimaryAnswered), links, complete}
}

// Run polls until the context ends.
func (p *Poller) Run(ctx context.Context) {
	p.eachPeer(func(name string) { p.poll(ctx, name) })
	p.eachPeer(func(name string) { p.links[name].run(ctx) })
}

// Wake tells the peers that something has changed, without waiting for them.
func (p *Poller) Wake(ctx context.Context) {
	p.eachPeer(func(name string) {
		_ = p.call(ctx, http.MethodPost, name, "hurry", nil) // they will poll soon anyway
	})
}

func (p *Poller) eachPeer(work func(name string)) {
	for name := range p.config.Nodes {
		if name != p.config.Self {
			go work(name)
		}
	}
}

// poll does not wait for a request that hangs. TCP backs off while a link is cut, so only a new
// connection notices at once that it is back.
func (p *Poller) poll(ctx context.Context, name string) {
	database := session.Node(p.config, name).Keep(p.config.Timing().Request())
	var asking sync.Mutex
	var open atomic.Int32
	// One request may cross with the news that has hurried this agent, so a second need not wait for it.
	const together = 2
	var last time.Time
	for now := range p.pace.Turns(ctx) {
		if open.Load() >= together && now.Sub(last) < p.config.Timing().Poll*9/10 {
			continue
		}
		open.Add(1)
		last = now
		go func() {
			defer open.Add(-1)
			var status report.NodeStatus
			slow := time.AfterFunc(slowAnswer, p.links[name].suspect)
			err := p.call(ctx, http.MethodGet, name, "bulletin", &status)
			slow.Stop()
			p.note(name, now, status, err)
			if errors.Is(err, syscall.ECONNREFUSED) && !p.config.IsReplica(name) && asking.TryLock() {
				defer asking.Unlock()
				p.askDatabase(ctx, name, database)
			}
		}()
	}
}

// note drops an answer that a later request has overtaken: a peer's state never goes back in time.
func (p *Poller) note(name string, sent time.Time, status report.NodeStatus, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	newest := p.asked[name]
	if err == nil && sent.After(newest) {
		newest = sent
		if status.Gist() != p.answers.Statuses[name].Value.Gist() {
			defer p.pace.Hurry()
		}
		p.answers.Statuses[name] = decide.Heard[report.NodeStatus]{Value: status, At: time.Now()}
	}
	p.asked[name] = newest
}

// askDatabase keeps a stopped agent from costing a healthy primary its role.
func (p *Poller) askDatabase(ctx context.Context, name string, database *session.Session) {
	var committed bool
	err := database.Do(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		result, err := conn.Exec(ctx, postgres.CommitProbe+` WHERE NOT pg_is_in_recovery()`)
		committed = result.RowsAffected() > 0
		return err
	})
	if err == nil && committed {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.answers.PrimaryAnswered[name] = time.Now()
	}
}

func (p *Poller) call(ctx context.Context, method, name, what string, into any) error {
	request, err := http.NewRequestWithContext(ctx, method, "https://"+address(p.config, name)+"/v1/"+what, nil)
	if err != nil {
		return err
	}
	response, err := p.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return err
	case response.StatusCode != http.StatusOK:
		return fmt.Errorf("%s: %s", name, response.Status)
	case into == nil:
		return nil
	default:
		return json.Unmarshal(body, into)
	}
}
