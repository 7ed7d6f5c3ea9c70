package bench

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"pgkeel/test/bench/report"
	"pgkeel/test/cluster"
	"pgkeel/test/ledger"
)

// crash kills the postmaster and its children, some of which may have ended by themselves.
const crash = `sudo sh -ec 'postmaster=$(head -n 1 /var/lib/pgkeel/data/postmaster.pid); children=$(pgrep -P $postmaster)
	kill -KILL $postmaster; kill -KILL $children || true'`

// shortCut is ended by the kernel, however busy the machine is. It spares SSH, which brings it about.
const shortCut = `table ip cut {
	set links { type ifname; timeout 2s; elements = { "host0" } }
	chain input { type filter hook input priority filter; tcp dport 22 accept; iifname @links drop; }
	chain output { type filter hook output priority filter; tcp sport 22 accept; oifname @links drop; }
}
`

// trial is one fault, from a healthy cluster to a healthy cluster.
type trial struct {
	report.Outage
	before           cluster.Status
	struck, repaired time.Time
	rejoin           time.Duration
}

// try measures a fault. If worst is set and the fault takes a host away, that host has both its role and the address.
// Once writes have resumed, settle runs, and then the fault is undone.
func (s subject) try(t *testing.T, fault report.Fault, worst bool, settle func()) trial {
	t.Helper()
	before := s.WaitHealthy(t)
	victim, holder := cast(fault, before, worst)
	if holder != "" {
		s.placeAddress(t, holder)
	}
	began := time.Now()
	rows := ledger.Start(t, s.uri)
	held := s.isPgkeel() && s.machines.HoldsAddress(t, victim)
	time.Sleep(rand.N(s.period))

	struck := time.Now()
	repair := s.inject(t, fault, victim, before, rows)
	rows.AwaitWrites(t)
	settle()
	repaired := time.Now()
	repair()
	after := s.WaitHealthy(t)
	rejoin := time.Since(repaired)
	rows.AwaitWrites(t)

	findings, told := rows.Audit(t), rows.Report()
	assert.Equal(t, ledger.Findings{}, findings)
	outage := report.Outage{
		Setup: s.setup, Fault: fault, Seconds: rounded(told.LongestGap.Seconds()), HeldAddress: held, Promotions: int(after.Epoch - before.Epoch),
		Errors: told.Unacknowledged(), Acknowledged: len(told.Acknowledged), Lost: len(findings.Lost),
	}
	if fault == report.PowerOff || fault == report.Partition || fault == report.Switchover {
		assert.Positive(t, outage.Promotions, "the %s replaced no primary", fault)
	}
	if s.isPgkeel() && (fault == report.PowerOff || fault == report.Switchover) {
		outage.Phases = phases(fault, s.journal(t, began, s.machines.Nodes()...), told.LongestGapBegan, told.LongestGap)
	}
	t.Logf("%+v; whole again %.1f s after the repair", outage, rejoin.Seconds())
	return trial{outage, before, struck, repaired, rejoin}
}

// cast names the host to hit, and the one to hold the address if that matters.
func cast(fault report.Fault, status cluster.Status, worst bool) (victim, holder string) {
	pick := func(node string) string {
		if worst {
			return node
		}
		return "witness"
	}
	switch fault {
	case report.StandbyLoss:
		return status.Sync[0], "witness"
	case report.HolderLoss:
		return pick(status.Sync[0]), pick(status.Sync[0])
	case report.Crash, report.Switchover:
		return status.Primary, ""
	default:
		return status.Primary, pick(status.Primary)
	}
}

func (s subject) inject(t *testing.T, fault report.Fault, victim string, before cluster.Status, rows *ledger.Ledger) (repair func()) {
	t.Helper()
	c := s.machines
	switch fault {
	case report.PowerOff, report.StandbyLoss, report.HolderLoss:
		c.Inject(t, cluster.PowerOff, victim)
		return func() { c.Inject(t, cluster.PowerOn, victim) }
	case report.Partition:
		c.Inject(t, cluster.Isolate, victim)
		return func() { c.Inject(t, cluster.Heal, victim) }
	case report.ShortCut:
		c.RunWithInput(t, victim, "sudo nft -f -", shortCut)
		// A failover that the cut sets off may come after writes have resumed.
		rows.AwaitWrites(t)
		rows.AwaitWrites(t)
		assert.Greater(t, rows.Report().LongestGap, 1900*time.Millisecond, "the cut held no write up")
		return func() { c.Run(t, victim, "sudo nft delete table ip cut") }
	case report.Crash:
		c.Run(t, victim, crash)
	case report.Switchover:
		s.Switchover(t, before)
	}
	return func() {}
}
