// Package report holds what the agents tell each other. Agents of different releases share a cluster
// during a roll, so the JSON names and values here never change.
package report

import (
	"fmt"
	"strings"

	"pgkeel/agent/internal/model/action"
	"pgkeel/agent/internal/model/record"
	"pgkeel/agent/internal/model/wal"
)

// Nobody is a standby that does not exist. A server that requires it acknowledges no commit.
const Nobody = "pgkeel-nobody"

// State is what a node keeps on its data disk. PostgreSQL's role settings are rendered from it.
type State struct {
	// Record is the newest record that the node has seen.
	Record record.Record `json:"record"`
	// Incarnation is the only seeding of the witness whose records the node accepts.
	Incarnation string `json:"incarnation"`
	// Fence is the version of the record at which the node last stopped receiving WAL.
	Fence uint64 `json:"fence,omitempty"`
	// Upstream is the node to stream from, if any.
	Upstream string `json:"upstream,omitempty"`
	// Required are the standbys of which one must confirm each commit, sorted.
	Required []string `json:"required,omitempty"`
	// Admit lets clients in.
	Admit bool `json:"admit,omitempty"`
	// WasPrimary is set while the data is writable with the record's consent.
	WasPrimary bool `json:"led,omitempty"`
	// Rebuilding is set from before a rewind or clone touches the data until it is whole again.
	Rebuilding bool `json:"rebuilding,omitempty"`
	// Keep says why the data may hold acknowledged commits that the primary lacks. The clone then moves it aside for good.
	Keep string `json:"keep,omitempty"`
	// Rewound is the primary's position when a rewind began. It is kept until the server answers,
	// which it does only after it has streamed that primary's WAL from about there.
	Rewound wal.Position `json:"rewound,omitzero"`
	// Lineage is the record's Forced that the data descends from.
	Lineage uint64 `json:"lineage,omitempty"`
	// Unusable says why the data must not serve as the primary's, in words that follow the node's name.
	Unusable string `json:"unusable,omitempty"`
	// Barred are the standbys that may not stream until they show that their WAL ends by that position,
	// from which this primary went on without having heard from them.
	Barred map[string]wal.Position `json:"barred,omitempty"`
	// CaughtUp is the Started of the standby's last run that was shown to lack nothing that it once confirmed.
	CaughtUp int64 `json:"caught_up,omitempty"`
}

// BlankState is that of a node which has none on disk. Its server may still run, and must acknowledge nothing.
func BlankState() State { return State{Required: []string{Nobody}} }

// Fenced reports whether the fence holds. Only a higher version of the record lifts it.
func (s State) Fenced() bool { return s.Fence != 0 && s.Fence == s.Record.Version }

// Phase is how far PostgreSQL is up.
type Phase string

// A server that runs but does not answer counts as Starting, whatever the reason.
const (
	Stopped  Phase = "stopped"
	Starting Phase = "starting"
	Running  Phase = "running"
)

// Server is one look at a node's PostgreSQL.
type Server struct {
	// Unreadable says why the look failed. The other fields then mean nothing.
	Unreadable string `json:"unreadable,omitempty"`
	// Damaged is set with Unreadable if the data directory is to blame.
	Damaged bool `json:"damaged,omitempty"`
	// Started tells one run of the server from another.
	Started int64 `json:"started,omitempty"`
	// SystemID is empty when the node has no data.
	SystemID string `json:"system_id,omitempty"`
	Phase    Phase  `json:"phase"`
	// Exited is set on a server that has no postmaster, and counts as Starting only because its unit is still up.
	Exited bool `json:"exited,omitempty"`
	// Standby is set if the server is in recovery, or would start in it.
	Standby bool    `json:"standby,omitempty"`
	Log     wal.Log `json:"log"`
	// Flushed is the end of the WAL on disk, as far as the server knows it yet.
	Flushed  wal.LSN `json:"flushed"`
	Replayed wal.LSN `json:"replayed"`
	// ShutdownAt is the last checkpoint of a primary that stopped cleanly.
	ShutdownAt wal.LSN `json:"shutdown_at,omitempty"`
	// Clean is set on any server that stopped cleanly.
	Clean     bool `json:"clean,omitempty"`
	Checksums bool `json:"checksums,omitempty"`
	// PendingRestart are the settings that only a restart brings into force.
	PendingRestart []string `json:"outdated,omitempty"`
	// LowersLimit is set if one of them lowers a limit that the standbys have to match.
	LowersLimit bool `json:"lowers,omitempty"`

	// Upstream and Required are the settings in force, as a new session shows them.
	Upstream string   `json:"upstream,omitempty"`
	Required []string `json:"required,omitempty"`

	Streaming bool `json:"streaming,omitempty"`
	// ReplayDone is set on a standby that has no WAL receiver and has nothing left to replay.
	ReplayDone bool `json:"drained,omitempty"`
	// ReplayBroken is set with it if the standby has flushed WAL that it cannot read.
	ReplayBroken bool `json:"replay_broken,omitempty"`
	// ReplayBlocked is set while replay waits for a query.
	ReplayBlocked bool              `json:"replay_blocked,omitempty"`
	Senders       map[string]Sender `json:"senders,omitempty"`
	Clients       int               `json:"clients,omitempty"`
	// RepmgrPaused is set by `repmgr service pause`.
	RepmgrPaused bool `json:"repmgr_paused,omitempty"`
}

// Sender is the primary's view of one standby.
type Sender struct {
	// Streaming is set once the standby has caught up on the primary's timeline.
	Streaming bool    `json:"streaming"`
	Flushed   wal.LSN `json:"flushed"`
	Replayed  wal.LSN `json:"replayed"`
	// Reply changes with each word from the standby, which sends one every second at least.
	Reply int64 `json:"reply,omitempty"`
}

// Position is the end of the server's WAL.
func (s Server) Position() wal.Position {
	return wal.Position{Timeline: s.Log.Timeline, LSN: s.Flushed}
}

// HasData errs on the side of yes.
func (s Server) HasData() bool { return s.SystemID != "" || s.Unreadable != "" }

// Writable reports whether the server runs as a primary.
func (s Server) Writable() bool { return s.Phase == Running && !s.Standby }

// Liveness is a node's opinion of the recorded primary.
type Liveness string

// It is Unknown for a while after the node boots or learns of a new primary.
const (
	Unknown Liveness = "unsure"
	Alive   Liveness = "seen"
	Lost    Liveness = "lost"
)

// Work is what a server does to show that it is fit.
type Work string

// Every server takes logins, and a primary also commits.
const (
	Login  Work = "login"
	Commit Work = "commit"
)

// Report is what an agent tells its peers.
type Report struct {
	State           State    `json:"state"`
	Server          Server   `json:"server"`
	PrimaryLiveness Liveness `json:"sight"`
	// Digest identifies the configuration that the agent runs with.
	Digest string `json:"digest"`
	// Draining is set from when an operator asks for it until the machine goes.
	Draining bool `json:"draining,omitempty"`
	// Leaving is set by a read replica that is about to stop, and is to get no more reads.
	Leaving bool `json:"leaving,omitempty"`
	// Repair is the RepairPages, Clone or Reinitialize that an operator has asked for, until it is carried out.
	Repair action.Name `json:"repair,omitempty"`
	// Crashed is set by a primary whose server has just died or has stalled, so that nobody waits for a timer.
	Crashed bool `json:"crashed,omitempty"`
	// Stopping is set while the agent waits for its server to shut down.
	Stopping bool `json:"stopping,omitempty"`
	// StalledAt names the work that the server has failed to do for too long.
	StalledAt Work `json:"stalled_at,omitempty"`
	// Unacknowledged is set by a primary whose own commits have not got through lately.
	Unacknowledged bool `json:"unacknowledged,omitempty"`
	// Nonce changes whenever the agent or its server starts, and when that stops. Agents of the first release have none.
	Nonce string `json:"nonce,omitempty"`
	// Heard has the peers' nonces, as the agent knew them before it looked at its server. It orders events without a clock.
	Heard map[string]string `json:"heard,omitempty"`
	// Asking is set by a stopped primary that needs the standbys' WAL before it starts.
	Asking bool `json:"asking,omitempty"`
	// WAL is the result of an InspectWAL that began after the primary's nonce last changed.
	WAL *wal.Extent `json:"wal,omitempty"`
	// Seeding is the incarnation that the witness is about to start.
	Seeding string `json:"seeding,omitempty"`
	// PoolerIdle is set while the node's pooler holds its clients and has no transaction open.
	PoolerIdle bool `json:"quiet,omitempty"`
	// RoutesWell is set while the node knows of no reason to give up the floating address.
	RoutesWell bool `json:"routes_well,omitempty"`
	// FitForReads are the standbys and read replicas that the primary finds fit to serve reads.
	FitForReads []string `json:"current,omitempty"`
}

// HasCompleteCopy reports whether the node has a complete copy of the recorded cluster.
func (r Report) HasCompleteCopy() bool {
	return r.Server.SystemID != "" && r.Server.SystemID == r.State.Record.SystemID && !r.State.Rebuilding
}

// Gist changes with whatever another step may be waiting for, but not with the mere flow of WAL.
func (r Report) Gist() string {
	s := r.Server
	return fmt.Sprint(r.State, r.PrimaryLiveness, r.PoolerIdle, r.Seeding, r.Nonce, r.Heard, r.Asking, r.Crashed, r.Stopping, r.Unacknowledged, r.Leaving,
		s.Phase, s.Standby, s.Streaming, s.Upstream, s.ReplayDone, s.ShutdownAt, s.PendingRestart)
}

// GivesEvidence is false for an agent of the first release, whose word has to do during a roll.
func (r Report) GivesEvidence() bool { return r.Nonce != "" }

// AgentRun is the part of the nonce that changes only when the agent starts.
func (r Report) AgentRun() string {
	run, _, _ := strings.Cut(r.Nonce, "-")
	return run
}

// CaughtUp reports whether a standby is known to hold all that it has ever confirmed. A restart
// hides what the disk has lost, so each run of the server has to show that anew.
func (r Report) CaughtUp() bool {
	return !r.GivesEvidence() || r.Server.Phase == Running && r.State.CaughtUp == r.Server.Started
}

// FencedAndReplayed reports whether the node's position is final for this version of the record. However old
// the report, that stays true until the record moves on, and then a promotion's commit fails. It
// outlasts the node's disk too, since a blank member starts out fenced.
func (r Report) FencedAndReplayed(current record.Record) bool {
	return r.State.Fenced() && r.State.Record.Equal(current) && r.HasCompleteCopy() &&
		r.Server.Phase == Running && r.Server.Standby && r.Server.Upstream == "" && r.Server.ReplayDone
}
