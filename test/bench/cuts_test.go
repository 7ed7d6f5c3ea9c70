package bench

import (
	"testing"
	"time"

	"pgkeel/test/bench/report"
	"pgkeel/test/cluster"
)

// cutLengths are in seconds, and lie on both sides of each profile's detection time.
var cutLengths = map[report.Setup][]float64{
	report.Instant: {0.1, 0.2, 0.3, 0.4, 1},
	report.Fast:    {0.4, 0.6, 0.8, 1, 2},
	report.Default: {1, report.DefaultRidesOut, 2.5, 4},
}

func measureCuts(t *testing.T, s subject, fresh *report.Samples) {
	load := s.startLoad(t)
	for _, length := range cutLengths[s.setup] {
		count := runsOver(3)
		if s.setup == report.Default && length == report.DefaultRidesOut {
			count = *runs
		}
		s.repeat(t, count, func(t *testing.T, worst bool) {
			// False alarms lengthen the detection time up to that of the default profile.
			if s.setup != report.Default {
				s.restartAgents(t)
			}
			fresh.Cuts = append(fresh.Cuts, report.Cut{Outage: s.cut(t, length, worst).Outage, Length: length})
		})
	}
	load.RequireIntact(t)
}

func measureRepeatedCuts(t *testing.T, s subject, fresh *report.Samples) {
	const length = 1
	load, epoch := s.startLoad(t), s.WaitHealthy(t).Epoch
	s.repeat(t, runsOver(2), func(t *testing.T, worst bool) {
		trial := s.cut(t, length, worst)
		// A loop would fail over between the cuts too.
		trial.Promotions, epoch = int(trial.after.Epoch-epoch), trial.after.Epoch
		fresh.Cuts = append(fresh.Cuts, report.Cut{Outage: trial.Outage, Length: length, Repeated: true})
	})
	load.RequireIntact(t)
}

func (s subject) cut(t *testing.T, seconds float64, worst bool) trial {
	t.Helper()
	// A failover that the cut sets off may come after writes have resumed.
	linger := func(cluster.Status) { time.Sleep(time.Second) }
	return s.try(t, plan{fault: report.LinkCut, worst: worst, length: time.Duration(seconds * float64(time.Second)), beforeRepair: linger})
}

// restartAgents makes them forget their false alarms.
func (s subject) restartAgents(t *testing.T) {
	t.Helper()
	for _, node := range s.machines.Nodes() {
		s.machines.Run(t, node, "sudo systemctl restart pgkeel")
		s.WaitHealthy(t)
	}
}
