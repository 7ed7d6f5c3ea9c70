package decide

import (
	"cmp"
	"slices"

	"pgkeel/agent/internal/model/action"
	"pgkeel/agent/internal/model/record"
	"pgkeel/agent/internal/model/report"
)

// adopt stores a newer record before a data node acts on it.
func (v View) adopt() (Step, bool) {
	if v.isReplica() {
		return v.adoptAsReplica()
	}
	state := v.State
	// Once it has answered a seeding, a node must not believe a late reply of the old witness.
	if seeding := v.Peers[v.Spec.Witness()].Seeding; seeding != "" && seeding != state.Incarnation {
		state.Incarnation = seeding
		return store(state, "answering the witness, which is being seeded"), true
	}
	if state.Incarnation == "" && v.WitnessAnswers {
		state.Incarnation = v.WitnessRecord.Incarnation
	}
	state.Record = v.newest(state.Incarnation)
	if !v.record().Exists() {
		// The last setting, and any fence, may have been lost with a disk, so take the strictest.
		state.Required = []string{report.Nobody}
		if state.Record.Member(v.Name) {
			state.Fence = state.Record.Version
		}
	}
	return store(state, "adopting version %d of the record", state.Record.Version).routine(), !state.Record.Equal(v.record())
}

// newest returns this node's record, or a later one of that incarnation from the witness or a peer.
func (v View) newest(incarnation string) record.Record {
	newest := v.record()
	consider := func(candidate record.Record) {
		if candidate.Incarnation == incarnation && candidate.Version > newest.Version {
			newest = candidate
		}
	}
	if v.WitnessAnswers {
		consider(v.WitnessRecord)
	}
	for _, name := range v.Spec.DataNodes() {
		consider(v.Peers[name].State.Record)
	}
	return newest
}

// asWitness keeps the record's server running, and the record no older than any node's.
func (v View) asWitness() Step {
	state := v.State
	if v.WitnessAnswers && v.WitnessRecord.Exists() {
		if name := v.aheadOfWitness(); name != "" {
			return do(action.BeginSeeding, "%s knows a record that the witness does not", name)
		}
		if v.WitnessRecord.Incarnation != state.Incarnation {
			state.Record, state.Incarnation = v.WitnessRecord, v.WitnessRecord.Incarnation
			return store(state, "adopting the seeded record")
		}
	}
	// The witness's poolers go on following the record while its own server is down.
	if state.Record = v.newest(state.Incarnation); !state.Record.Equal(v.record()) {
		return store(state, "adopting version %d of the record", state.Record.Version).routine()
	}

	damaged := v.Repair == action.Reinitialize || v.Server.Damaged || v.Unrecoverable
	switch {
	case v.Busy != "":
		return wait("%s is under way", v.Busy)
	case v.Server.Unreadable != "" && !damaged:
		return stuck("%s", v.Server.Unreadable)
	case !v.Server.HasData():
		return do(action.Initialize, "the witness's disk is blank")
	case v.StalledAt == report.Login:
		return do(action.Halt, "the witness's server has stopped taking logins")
	case damaged && v.Server.Phase != report.Stopped:
		return do(action.Stop, "the witness's data is damaged")
	case damaged:
		return do(action.Reinitialize, "the witness's data is damaged")
	case v.Server.Phase == report.Stopped:
		return do(action.Start, "the witness's server is not running")
	case !v.WitnessAnswers:
		return wait("waiting for the witness's server to answer")
	case v.WitnessRecord.Exists():
		return Step{}
	case v.Seeding == "":
		return do(action.BeginSeeding, "the witness has no record")
	default:
		return v.seed()
	}
}

// aheadOfWitness names a node that proves the witness's row stale. The row was read after the
// reports arrived, so a sound witness is never behind them.
func (v View) aheadOfWitness() string {
	for _, name := range v.Spec.DataNodes() {
		state := v.Peers[name].State
		foreign := state.Incarnation != "" && state.Incarnation != v.WitnessRecord.Incarnation
		ahead := state.Record.Version >= v.WitnessRecord.Version && !state.Record.Equal(v.WitnessRecord)
		if foreign || ahead {
			return name
		}
	}
	return ""
}

// seed needs every data node's answer, since any of them may be alone in knowing the newest record.
func (v View) seed() Step {
	var seed record.Record
	var silent, withData []string
	for _, name := range v.Spec.DataNodes() {
		node := v.Peers[name]
		if node.State.Incarnation != v.Seeding {
			silent = append(silent, name)
		}
		if node.Server.HasData() {
			withData = append(withData, name)
		}
		if node.State.Record.Version > seed.Version {
			seed = node.State.Record
		}
	}
	switch {
	case len(silent) > 0:
		return wait("waiting for %s to answer before the record is seeded", list(silent))
	case !seed.Exists() && len(withData) > 0:
		return stuck("%s has data, but no node has a record: run `pgkeel promote --force` on the node with the newest data", list(withData))
	case !seed.Exists():
		seed = record.Record{Epoch: 1, Primary: slices.MinFunc(v.Spec.DataNodes(), v.preference)}
	case !v.Peers[seed.Primary].State.Record.Exists():
		// The primary lost its disk too, and with it the only proof that it never went on alone.
		seed.Sync = nil
	}
	seed = seed.Next()
	seed.Incarnation = v.Seeding
	return Step{Seed: &seed, Why: "every data node has answered: seeding the record"}
}

// preference orders nodes that are equally fit to be primary. Losing the primary and the witness
// together blocks failover, so the witness's zone comes last.
func (v View) preference(a, b string) int {
	return cmp.Or(falseFirst(v.Spec.InWitnessZone(a), v.Spec.InWitnessZone(b)), cmp.Compare(a, b))
}
