package spec

import "time"

// Timing says how soon the cluster acts. No promise depends on it.
type Timing struct {
	// Detection is how long a node may be silent before it counts as lost.
	Detection time.Duration
	// Poll is how often an agent at rest looks at its server, its peers and the record.
	Poll time.Duration
	// Advertisement is VRRP's period. The address moves after 3.4 of them, which is before a failover
	// ends, and before the client of a host that is gone next sends a packet again.
	Advertisement time.Duration
}

const ms = time.Millisecond

var profiles = map[string]Timing{
	"instant": {Detection: 450 * ms, Poll: 50 * ms, Advertisement: 110 * ms},
	"fast":    {Detection: 1050 * ms, Poll: 100 * ms, Advertisement: 250 * ms},
	// A cut of 2 s is a silence of up to two polls more.
	"default": {Detection: 2700 * ms, Poll: 250 * ms, Advertisement: 750 * ms},
	"patient": {Detection: 15 * time.Second, Poll: time.Second, Advertisement: 3750 * ms},
}

// Timing returns the timers of the failover profile.
func (s Spec) Timing() Timing { return profiles[s.Failover.Profile] }

const leastGrace = 3 * time.Second

// Grace is how long a node that answers may take over its work. A short detection time is for hosts that
// are gone, and does not make a disk or a login any quicker.
func (t Timing) Grace() time.Duration { return max(t.Detection, leastGrace) }

// Lengthened returns the detection time after it has been doubled that often, up to that of the default profile.
func (t Timing) Lengthened(doublings int) time.Duration {
	const enough = 8
	return max(min(t.Detection<<min(doublings, enough), profiles["default"].Detection), t.Detection)
}

// Request bounds one exchange with a server that should answer at once.
func (t Timing) Request() time.Duration { return t.Grace() / 2 }

// Probe is how often the agent has its server take a login and a commit.
func (t Timing) Probe() time.Duration { return t.Grace() / 3 }

// Check is the period of a check that no failover waits for, given the one on the default profile. Machines that
// need more patience are short of CPU, and would spend it all on such checks.
func (t Timing) Check(period time.Duration) time.Duration {
	slower := int(t.Grace() / leastGrace)
	return period * time.Duration(slower)
}

// Stall is how long a server may fail to take a login or a commit. A sound disk can be slow for seconds.
func (t Timing) Stall() time.Duration { return 3 * t.Grace() }

// DeadConnection is when TCP and replication give up. It only tidies up after the agent has acted.
func (t Timing) DeadConnection() time.Duration { return 2 * t.Grace() }
