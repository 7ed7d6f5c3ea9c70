package bench

import (
	"fmt"
	"testing"
	"time"

	"pgkeel/test/bench/report"
)

// footprint lets the agent settle, and then watches it. Its cgroup also counts the programs that it runs.
const footprint = `sleep %.0f
used() { awk '$1 == "usage_usec" { print $2 }' /sys/fs/cgroup/system.slice/pgkeel.service/cpu.stat; }
before=$(used) && sleep %.0f && echo "used $(($(used) - before))"
grep VmRSS /proc/$(systemctl show --value --property MainPID pgkeel)/status`

func measureRest(t *testing.T, s subject, fresh *report.Samples) {
	const settle, watch = 10 * time.Second, 30 * time.Second
	status, nodes := s.WaitHealthy(t), s.machines.Nodes()
	for i, output := range s.onEach(t, nodes, fmt.Sprintf(footprint, settle.Seconds(), watch.Seconds())) {
		fresh.Footprints = append(fresh.Footprints, report.Footprint{
			Setup: s.setup, Role: status.Node(nodes[i]).Role, Seconds: watch.Seconds(),
			ResidentMB: rounded(figure(t, `VmRSS:\s*(\d+) kB`, output) * 1024 / 1e6),
			CPUPercent: rounded(100 * figure(t, `used (\d+)`, output) / float64(watch.Microseconds())),
		})
	}
	t.Logf("%+v", fresh.Footprints)
}
