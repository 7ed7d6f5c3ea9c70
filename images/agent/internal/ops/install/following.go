package install

import (
	"errors"
	"os"

	"pgkeel/agent/internal/host/disk"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/spec"
)

// CheckFollow refuses a change of restore_from.follow that would not do what it says. The agent is safe without this check.
func CheckFollow(current, next spec.Config) error {
	if current.Follows() == next.Follows() {
		return nil
	}
	// A damaged file is the agent's to deal with.
	state, _ := disk.Load[report.State](paths.State)
	following, _ := disk.Load[report.FollowState](paths.Following)
	_, noData := os.Stat(paths.Data)
	switch over := state.Record.Exists() || following.Ended; {
	case next.Follows() && over:
		return errors.New("restore_from.follow: this cluster has a history of its own, and only a new one can be a standby cluster. Remove follow, or make a new cluster")
	case !next.Follows() && !over && following.Joined && noData == nil:
		return errors.New("restore_from.follow: this is still a standby cluster. Put follow back, or run `sudo pgkeel cutover` on a node first")
	default:
		return nil
	}
}
