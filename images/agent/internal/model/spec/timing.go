package spec

import "time"

// Timing says how soon the cluster acts. No promise depends on it.
type Timing struct {
	// Detection is how long a node may be silent before it counts as lost.
	Detection time.Duration
	// Poll is how often an agent at rest looks at its server, its peers and the record.
	Poll time.Duration
}

var profiles = map[string]Timing{
	"fast":    {Detection: 1200 * time.Millisecond, Poll: 100 * time.Millisecond},
	"default": {Detection: 3 * time.Second, Poll: 250 * time.Millisecond},
	"patient": {Detection: 15 * time.Second, Poll: time.Second},
}

// Timing returns the timers of the failover profile.
func (s Spec) Timing() Timing { return profiles[s.Failover.Profile] }

// Request bounds one exchange with a server that should answer at once.
func (t Timing) Request() time.Duration { return max(t.Detection/2, time.Second) }

// Probe is how often the agent has its server take a login and a commit.
func (t Timing) Probe() time.Duration { return t.Detection / 3 }

// Check is the period of a check that no failover waits for, given the one on the default profile. Machines that
// need more patience are short of CPU, and would spend it all on such checks.
func (t Timing) Check(period time.Duration) time.Duration {
	slower := max(int(t.Detection/profiles["default"].Detection), 1)
	return period * time.Duration(slower)
}

// Stall is how long a server may fail at that. No profile makes it short, since a sound disk can be slow for seconds.
func (t Timing) Stall() time.Duration { return max(3*t.Detection, 9*time.Second) }

// DeadConnection is when TCP and replication give up. It only tidies up after the agent has acted.
func (t Timing) DeadConnection() time.Duration { return max(2*t.Detection, 5*time.Second) }
