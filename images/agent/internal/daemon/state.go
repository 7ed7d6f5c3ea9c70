package daemon

import (
	"errors"
	"os"

	"pgkeel/agent/internal/host/disk"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/model/report"
)

// rebuilding has a second copy of the two parts of the state that no peer could tell a node that has lost it:
// that its data is incomplete, and that its old data must be kept.
const rebuilding = paths.DataDisk + "/rebuilding.json"

type rebuildingState struct {
	Rebuilding bool   `json:"rebuilding"`
	Keep       string `json:"keep,omitempty"`
}

// stateFile is the node's state on the data disk.
type stateFile struct{ copied *rebuildingState }

// load takes a damaged state for that of a blank disk, from which the rules assume the strictest.
func (f *stateFile) load(witness bool) (report.State, error) {
	state, err := disk.Recover[report.State](paths.State)
	if err != nil || state.Record.Exists() || witness {
		return state, err
	}
	copied, err := disk.Recover[rebuildingState](rebuilding)
	state.Required = report.BlankState().Required
	state.Rebuilding, state.Keep = copied.Rebuilding, copied.Keep
	return state, err
}

func (f *stateFile) save(state report.State) error {
	if next := (rebuildingState{state.Rebuilding, state.Keep}); f.copied == nil || *f.copied != next {
		if err := saveRebuilding(next); err != nil {
			return err
		}
		f.copied = &next
	}
	return disk.Save(paths.State, state)
}

// saveRebuilding needs no free space unless a rebuild begins, which needs some anyway.
func saveRebuilding(next rebuildingState) error {
	if next.Rebuilding {
		return disk.Save(rebuilding, next)
	}
	if err := os.Remove(rebuilding); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}
