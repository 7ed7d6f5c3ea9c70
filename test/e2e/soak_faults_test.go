package e2e

import (
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	"pgkeel/test/cluster"
	"pgkeel/test/ledger"
)

// injection strikes a node, and returns what ends it, or nil if it did not strike.
type injection struct {
	name string
	// roles are those of the nodes that it can hit.
	roles  []string
	strike func(t *testing.T, c lab, aim target) ending
}

// ending ends a fault, and reports whether that took effect.
type ending func() bool

// target is all that an injection may choose from.
type target struct {
	node, other string
	// primary is that of the round's beginning.
	primary string
	rows    *ledger.Ledger
	coin    bool
}

var (
	standbys = []string{"standby"}
	// The manual forbids taking the witness back in time.
	withData = []string{"primary", "standby"}
)

// overlapping are the faults that leave every copy of the data whole, so that any number may stand at once.
var overlapping = []injection{
	fromOutside(cluster.PowerOff, cluster.PowerOn),
	fromOutside(cluster.PowerOff, cluster.PowerOn),
	fromOutside(cluster.Freeze, cluster.Thaw),
	fromOutside(cluster.Isolate, cluster.Heal),
	cutLink("input", "ip saddr "),
	cutLink("output", "ip daddr "),
	killUnit("pgkeel-postgresql"),
	killUnit("pgkeel"),
	killUnit("pgkeel-pgbouncer@read_write"),
	{"switchover", roles, func(_ *testing.T, c lab, aim target) ending {
		return c.attempt(aim.node, "sudo timeout 10 pgkeel switchover")
	}},
	{"hung disk", roles, hangDisk},
	{"stalled replay", standbys, suspendReplay},
	{"suspended postmaster", roles, suspendPostmaster},
	{"packet loss", roles, loseSomePackets},
}

// destroying are the faults that spoil a node's copy. The promise covers one such copy at a time.
func destroying() []injection {
	return []injection{
		{"wiped disk", roles, func(t *testing.T, c lab, aim target) ending {
			return c.whileOff(t, aim, "find . -mindepth 1 -delete -print | grep -c PG_VERSION")
		}},
		{"damaged WAL", withData, harmWAL(walMark.damage)},
		{"lost WAL tail", withData, harmWAL(walMark.loseTail)},
		{"rolled-back disk", withData, rollBackDisk(map[string]bool{})},
		{"stray promotion", standbys, func(_ *testing.T, c lab, aim target) ending {
			if c.promoteInSQL(aim.node) != nil {
				return nil
			}
			return tookEffect
		}},
	}
}

func tookEffect() bool { return true }

func fromOutside(fault, cure cluster.Fault) injection {
	return injection{string(fault), roles, func(t *testing.T, c lab, aim target) ending {
		c.Inject(t, fault, aim.node)
		back := undo(t, func() { c.Inject(t, cure, aim.node) })
		return func() bool { back(); return true }
	}}
}

// attempt may fail: an earlier fault can have stopped what it aims at, or made the cluster refuse it.
func (c lab) attempt(node, command string) ending {
	if _, err := c.SSH(node, command, ""); err != nil {
		return nil
	}
	return tookEffect
}

func killUnit(unit string) injection {
	return injection{"kill " + unit, roles, func(_ *testing.T, c lab, aim target) ending {
		pids, err := c.running(aim.node, unit)
		if err != nil {
			return nil
		}
		return c.attempt(aim.node, killing([]string{unit}, pids))
	}}
}

// dropping strikes with rules that drop packets, which count only if they have dropped one.
func (c lab) dropping(node string, rules func() (reconnect func())) ending {
	if c.attempt(node, "true") == nil {
		return nil
	}
	reconnect := rules()
	return func() bool {
		defer reconnect()
		return c.hasDropped(node) == nil
	}
}

func cutLink(hook, side string) injection {
	return injection{"cut " + hook, roles, func(t *testing.T, c lab, aim target) ending {
		return c.dropping(aim.node, func() func() { return c.drop(t, aim.node, hook, side+c.Address(aim.other)) })
	}}
}

func loseSomePackets(t *testing.T, c lab, aim target) ending {
	return c.dropping(aim.node, func() func() {
		if aim.coin {
			return c.losePackets(t, aim.node, 50, aim.other)
		}
		return c.loseAnyPackets(t, aim.node, 30)
	})
}

func hangDisk(t *testing.T, c lab, aim target) ending {
	if c.attempt(aim.node, "true") == nil {
		return nil
	}
	thaw := c.hang(t, aim.node, dataDisk)
	return func() bool { thaw(); return true }
}

func suspendReplay(t *testing.T, c lab, aim target) ending {
	_, resume, err := c.trySuspend(t, aim.node, startupProcess)
	if err != nil {
		return nil
	}
	// With no WAL to replay, there is no stall.
	lagged := c.isTrue(aim.node, replayLags) == nil
	return func() bool {
		defer resume()
		return lagged || c.isTrue(aim.node, replayLags) == nil
	}
}

func suspendPostmaster(t *testing.T, c lab, aim target) ending {
	_, resume, err := c.trySuspend(t, aim.node, postmaster)
	if err != nil {
		return nil
	}
	return func() bool { resume(); return true }
}

var errOnlyCopy = errors.New("it may hold the only copy of a commit")

func (c lab) whileOff(t *testing.T, aim target, script string) ending {
	return c.spoil(t, aim, func() error {
		_, err := c.OnDisk(t, aim.node, script)
		return err
	})
}

// spoil cuts a node's power, and harms its disk unless that may hold the only copy of a commit.
func (c lab) spoil(t *testing.T, aim target, harm func() error) ending {
	powerOn := c.powerOff(t, aim.node)
	err := errOnlyCopy
	if aim.node == "witness" || c.isCovered(t, aim) {
		err = harm()
	}
	if err != nil {
		t.Logf("%s is spared: %v", aim.node, err)
	}
	return func() bool { powerOn(); return err == nil }
}

// isCovered looks again, since a stall of this machine may have emptied the sync set after the round began.
func (c lab) isCovered(t *testing.T, aim target) bool {
	time.Sleep(time.Second / 2) // for the witness's agent to read the record
	now := c.fromWitness().Status(t)
	return now.Primary != aim.node || len(now.Sync) > 0
}

func harmWAL(harm func(walMark) string) func(*testing.T, lab, target) ending {
	return func(t *testing.T, c lab, aim target) ending {
		return c.whileOff(t, aim, harm(c.markWAL(t, aim.primary, aim.node, aim.rows)))
	}
}

// rollBackDisk goes back a moment, or to an earlier round, when the node may have had another role.
func rollBackDisk(snapshots map[string]bool) func(*testing.T, lab, target) ending {
	return func(t *testing.T, c lab, aim target) ending {
		if aim.coin || !snapshots[aim.node] {
			c.snapshot(t, aim.node, aim.rows)
			snapshots[aim.node] = true
			c.WaitHealthy(t)
		}
		return c.spoil(t, aim, func() error { c.rollBack(t, aim.node); return nil })
	}
}

// deck deals the injections in random order, each once before any comes again.
type deck struct {
	all, left []injection
}

func (d *deck) deal(random *rand.Rand) injection {
	if len(d.left) == 0 {
		for _, i := range random.Perm(len(d.all)) {
			d.left = append(d.left, d.all[i])
		}
	}
	next := d.left[0]
	d.left = d.left[1:]
	return next
}
