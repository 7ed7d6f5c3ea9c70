package importing

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/service/forwarding"
)

var errCuttingOver = errors.New("neither side takes writes. Unless a cutover is running, finish it with `pgkeel cutover`, or undo it with `pgkeel cutover --back`")

// pauseLimit is for a side that stops answering. It leaves time to call the cutover off while the poolers still hold.
const pauseLimit = forwarding.HoldLimit * 3 / 4

// Cutover moves the writes of all imported databases from one side to the other. It runs on the primary.
//
// Each database goes through the same steps in either direction: shut the old side, wait for its writers, let the new side
// catch up, carry the sequences over, mark the old side drained, and open the new one. Each step is a commit on one side,
// so a run that is interrupted leaves a state from which the next goes on, or returns.
type Cutover struct {
	back  bool
	claim string
	moves []*move
	// poolers is nil unless the source is a pgkeel cluster.
	poolers *poolers
}

// move is one database's part in it.
type move struct {
	*link
	from, to side
	// fromGate and toGate are as this run has left them.
	fromGate, toGate gate
}

// NewCutover returns one for the caller to close. With back, it returns to the source.
func NewCutover(ctx context.Context, c spec.Config, back bool) (*Cutover, error) {
	cutover := &Cutover{back: back, claim: rand.Text()}
	for _, database := range c.ImportFrom.Databases {
		l, err := connect(ctx, c, declaredSource(c), database)
		if err != nil {
			cutover.Close(ctx)
			return nil, err
		}
		from, to := l.sides(back)
		cutover.moves = append(cutover.moves, &move{link: l, from: from, to: to})
	}
	var err error
	if cutover.poolers, err = findPoolers(ctx, cutover.moves[0].link, back); err != nil {
		cutover.Close(ctx)
		return nil, err
	}
	return cutover, nil
}

// Close lets the agent go on.
func (c *Cutover) Close(ctx context.Context) {
	for _, m := range c.moves {
		m.close(ctx)
	}
	c.poolers.close(ctx)
}

// Forwards reports whether the clients of the old side's poolers will be passed on.
func (c *Cutover) Forwards() bool { return c.poolers != nil && !c.poolers.forgone }

// Check changes nothing.
func (c *Cutover) Check(ctx context.Context) (all []Hindrance, err error) {
	for _, m := range c.moves {
		found, err := m.hindrances(ctx, c.back, c.Forwards())
		if all = append(all, found...); err != nil {
			return all, err
		}
	}
	return all, nil
}

// Run returns how long neither side took writes, which is 0 if they had moved already. With force, it goes on without poolers that cannot forward.
func (c *Cutover) Run(ctx context.Context, force bool) (paused time.Duration, err error) {
	if err := c.each(ctx, c.claimGates); err != nil {
		return 0, err
	}
	if err := c.poolers.rehearse(ctx, c.moves); err != nil && !force {
		return 0, fmt.Errorf("%w. With --force, the cutover goes on, and their clients get errors", err)
	} else if err != nil {
		log.Printf("Going on without forwarding: %v.", err)
		c.poolers.forgone = true
	}
	if err := c.each(ctx, prepare); err != nil {
		return 0, err
	}

	if !slices.ContainsFunc(c.moves, func(m *move) bool { return m.toGate != open }) {
		return 0, c.poolers.forward(ctx)
	}
	began := time.Now()
	if slices.ContainsFunc(c.moves, func(m *move) bool { return m.fromGate != drained }) {
		draining, cancel := context.WithTimeout(ctx, pauseLimit)
		defer cancel()
		if err := inTurn(draining, c.poolers.hold, c.drain); err != nil {
			return 0, c.callOff(ctx, err)
		}
	}
	// From here on, an interruption would only lengthen the pause.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	if err := c.each(ctx, c.markDrained, c.openNewSide); err != nil {
		return 0, fmt.Errorf("%w\nThe cutover is half done. Run it again", err)
	}
	if err := c.poolers.forward(ctx); err != nil {
		return 0, fmt.Errorf("the writes have moved, but the poolers have not: %w. Run the cutover again", err)
	}
	return time.Since(began), nil
}

// each takes all databases through one step before the next.
func (c *Cutover) each(ctx context.Context, steps ...func(context.Context, *move) error) error {
	for _, step := range steps {
		for _, m := range c.moves {
			if err := step(ctx, m); err != nil {
				return fmt.Errorf("database %q: %w", m.database, err)
			}
		}
	}
	return nil
}

// claimGates takes this cluster's gate last. That commit waits for a standby, so a run on a deposed primary gets no further,
// and one that got further before the failover has lost the source's gate to the next.
func (c *Cutover) claimGates(ctx context.Context, m *move) error {
	if err := m.takeOver(ctx); err != nil {
		return err
	}
	there, err := m.source.claim(ctx, c.claim)
	if err != nil {
		return err
	}
	here, err := m.target.claim(ctx, c.claim)
	if m.fromGate, m.toGate = there, here; c.back {
		m.fromGate, m.toGate = here, there
	}
	if err == nil && here != drained && there != drained {
		return fmt.Errorf("the source is %s and this cluster is %s, so one of them has been restored or altered by hand", there, here)
	}
	return err
}

// prepare does all that needs no pause.
func prepare(ctx context.Context, m *move) error {
	if m.fromGate != open {
		return nil
	}
	if err := inTurn(ctx, m.from.guardTables, m.from.guardDDL); err != nil {
		return err
	}
	// The pause lasts as long as the lag, so it begins only when that is short.
	const patience, short = time.Minute, 500 * time.Millisecond
	for began := time.Now(); ; {
		sent := time.Now()
		if err := m.from.flush(ctx, m.to, patience); err != nil || time.Since(sent) < short {
			return err
		}
		if time.Since(began) > patience {
			return fmt.Errorf("%s stays %.1f s behind. Try again when %s has fewer writes", m.to.name, time.Since(sent).Seconds(), m.from.name)
		}
	}
}

func (c *Cutover) drain(ctx context.Context) error {
	undrained := func(step func(context.Context, *move) error) func(context.Context, *move) error {
		return func(ctx context.Context, m *move) error {
			if m.fromGate == drained {
				return nil
			}
			return step(ctx, m)
		}
	}
	return c.each(ctx,
		undrained(func(ctx context.Context, m *move) error {
			m.fromGate = shut // also if the answer is lost
			return m.from.moveGate(ctx, c.claim, shut)
		}),
		undrained(func(ctx context.Context, m *move) error {
			return m.from.awaitWriters(ctx, isGuarded, decide.DrainLimit)
		}),
		undrained(func(ctx context.Context, m *move) error { return m.from.flush(ctx, m.to, decide.DrainLimit) }),
		undrained(c.requireSameTables),
		undrained(func(ctx context.Context, m *move) error { return carrySequences(ctx, m.from, m.to) }),
	)
}

// requireSameTables catches a migration that ran after the check.
func (c *Cutover) requireSameTables(ctx context.Context, m *move) error {
	unguarded, err := m.from.relationNames(ctx, `relkind IN ('r', 'p') AND NOT `+isGuarded)
	if err != nil || len(unguarded) > 0 {
		return errors.Join(err, fmt.Errorf("tables have just been made on %s: %s", m.from.name, some(unguarded)))
	}
	if c.back {
		return nil
	}
	covered, err := m.coverage(ctx)
	if err == nil && !covered.whole() {
		return errors.New("a table of the source has just changed, and must be copied again")
	}
	return err
}

// callOff gives the old side its writes back. No side has been opened yet. It has links of its own, since Ctrl-C closes the others.
func (c *Cutover) callOff(ctx context.Context, cause error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 15*time.Second)
	defer cancel()
	err := c.each(ctx, func(ctx context.Context, m *move) (err error) {
		if m.fromGate != shut {
			return nil
		}
		old := m.from
		if c.back {
			old.Conn, err = local(m.config, m.database).Connect(ctx)
		} else {
			old.Conn, err = m.login.connect(ctx, m.database, nil)
		}
		if err != nil {
			return err
		}
		defer old.Close(ctx)
		return old.moveGate(ctx, c.claim, open)
	})
	if c.poolers.release(ctx); err != nil {
		return fmt.Errorf("%w\nThe cutover could not be called off: %w\nSo %w", cause, err, errCuttingOver)
	}
	return fmt.Errorf("%w\nThe cutover is called off, and %s takes the writes", cause, c.moves[0].from.name)
}

func (c *Cutover) markDrained(ctx context.Context, m *move) error {
	if m.fromGate == drained {
		return nil
	}
	return m.from.moveGate(ctx, c.claim, drained)
}

// openNewSide first has its changes flow to the old side, from this moment on. One that is only shut has that flow still.
func (c *Cutover) openNewSide(ctx context.Context, m *move) error {
	switch {
	case m.toGate == open:
		return nil
	case m.toGate == shut:
		return m.to.moveGate(ctx, c.claim, open)
	case c.back:
		if err := m.resumeSubscription(ctx); err != nil {
			return err
		}
		return m.source.moveGate(ctx, c.claim, open)
	}
	position, err := m.target.durablePosition(ctx)
	if err != nil {
		return err
	}
	if err := m.source.moveGate(ctx, c.claim, drained, `UPDATE pgkeel_import.gate SET applied = '`+position+`'`,
		`UPDATE pgkeel_import.target_beacon SET number = 0, sent = now()`); err != nil {
		return err
	}
	return m.target.moveGate(ctx, c.claim, open, m.alterSubscription("DISABLE"))
}
