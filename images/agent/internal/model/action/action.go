// Package action names the work that an agent can do on its own node.
package action

// Name is work on the node's own PostgreSQL. The values pass between agents, so they never change.
type Name string

// The actions.
const (
	Initialize Name = "initialize"
	Start      Name = "start"
	// Stop shuts down cleanly, and Halt at once.
	Stop   Name = "stop"
	Halt   Name = "halt"
	Reload Name = "reload"
	// Promote ends recovery.
	Promote Name = "promote"
	// Barrier notes a position after which every commit has waited for a required standby.
	Barrier Name = "mark"
	// InspectWAL reads the WAL on disk to its end.
	InspectWAL Name = "inspect WAL"
	// UnblockReplay ends the queries that a standby's replay waits for.
	UnblockReplay Name = "unblock replay"
	// TerminateSessions ends the sessions of clients.
	TerminateSessions Name = "dismiss"
	Rewind            Name = "rewind"
	Clone             Name = "clone"
	// FetchWAL gives a running standby WAL from the archive.
	FetchWAL Name = "fetch WAL"
	// Checksum turns a stopped server's data checksums on or off, as the spec has it.
	Checksum Name = "checksum"
	// RepairPages puts clean pages in the place of a stopped server's damaged ones.
	RepairPages Name = "mend"
	// Reinitialize replaces the stopped witness's database with a blank one.
	Reinitialize Name = "renew"
	// BeginSeeding blanks the witness and picks a new incarnation.
	BeginSeeding Name = "begin seeding"
)

// String is for logs and the status.
func (n Name) String() string {
	switch n {
	case Barrier:
		return "barrier checkpoint"
	case TerminateSessions:
		return "terminate sessions"
	case RepairPages:
		return "page repair"
	case Reinitialize:
		return "reinitialize"
	default:
		return string(n)
	}
}
