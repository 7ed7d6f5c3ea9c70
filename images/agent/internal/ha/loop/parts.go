package loop

import (
	"context"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/ha/peer"
	"pgkeel/agent/internal/host/pace"
	"pgkeel/agent/internal/model/action"
	"pgkeel/agent/internal/model/record"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/wal"
	"pgkeel/agent/internal/observe/problems"
)

// Parts are all that the loop touches.
type Parts struct {
	Server  Server
	Prober  Prober
	Data    Data
	Witness Witness
	Peers   Peers
	// SaveState returns once the state would outlast a power cut.
	SaveState func(report.State) error
	// Heartbeat is called on every turn, so that a watchdog can end a loop that hangs.
	Heartbeat func()
	Pace      *pace.Pace
	Problems  *problems.Tracker
}

// Server is the node's PostgreSQL. postgres.Server describes the methods.
type Server interface {
	Observe(ctx context.Context, rebuilding bool) (report.Server, error)

	Render(report.State) (changed bool, err error)
	NeedsRender() bool
	Floored() bool
	Reload(context.Context) error
	Hangup() error

	Start(context.Context) error
	Stop(context.Context) error
	Halt(context.Context) error
	Promote(context.Context) error
	ResumeReplay(context.Context) error
	UnblockReplay(context.Context) error
	TerminateSessions(context.Context) error
	InspectWAL(context.Context, report.Server) (wal.Extent, error)
	Barrier(ctx context.Context, required []string) (wal.LSN, error)
	SetChecksums(context.Context) error
}

// Prober has that server do a client's work. postgres.Prober describes the methods.
type Prober interface {
	LogIn(context.Context) bool
	Commit(context.Context) bool
	Acknowledge(context.Context) bool
}

// Data is the stopped server's data directory. datadir.Directory describes the methods.
type Data interface {
	Initialize(context.Context) error
	Reinitialize(context.Context) error
	Clone(ctx context.Context, primary, keep string) error
	Rewind(ctx context.Context, primary string) (intact bool, err error)
	FetchWAL(context.Context) error
	RepairPages() error
	OrderedRepair() action.Name
}

// Witness holds the record. witness.Client describes the methods.
type Witness interface {
	Read(context.Context) (ok bool)
	Last() (heard decide.Heard[record.Record], asked bool)
	Commit(context.Context, record.Record) error
	Seed(context.Context, record.Record) error
	Discard(context.Context) error
}

// Peers are the other agents. peer.Poller describes the methods.
type Peers interface {
	Answers() peer.Answers
	Wake(context.Context)
}
