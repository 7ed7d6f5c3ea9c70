package report

import (
	"time"

	"pgkeel/agent/internal/model/wal"
)

// FollowState is what a node of a standby cluster keeps on its data disk. There is no record until the cutover.
type FollowState struct {
	// Joined is set once the node has heard from all others that there has been no cutover.
	Joined bool `json:"joined,omitempty"`
	// Stanza is the source's that the data comes from. It is empty until a restore is complete.
	Stanza string `json:"stanza,omitempty"`
	// Backup is the newest that the source had at that restore.
	Backup string `json:"backup,omitempty"`
	// Vote names the node that is to be the first primary. It never changes.
	Vote string `json:"vote,omitempty"`
	// Voted is how far that node had replayed when it voted for itself. It goes with the vote, and so outlasts the node's disk.
	Voted Mark `json:"voted,omitzero"`
	// Elected is set on that node once it has the votes that it needs.
	Elected bool `json:"elected,omitempty"`
	// Fork is known once it has been promoted.
	Fork *Fork `json:"fork,omitempty"`
	// Ended is set for good when the node goes over to the failover rules.
	Ended bool `json:"ended,omitempty"`
}

// Mark is a place in the source's history.
type Mark struct {
	Stanza string `json:"stanza"`
	wal.Position
}

// Fork is where a cutover left the source's history.
type Fork struct {
	Stanza string  `json:"stanza"`
	Log    wal.Log `json:"log"`
}

// Following is what a node of a standby cluster tells its peers.
type Following struct {
	FollowState
	// Nominee is the node that `pgkeel cutover` has just chosen here.
	Nominee string `json:"nominee,omitempty"`
	Source  Source `json:"source,omitzero"`
	Fetch   Fetch  `json:"fetch,omitzero"`
	// LastCommit is when the source made the last commit that was replayed, and Lag how long ago that is.
	LastCommit time.Time     `json:"last_commit,omitzero"`
	Lag        time.Duration `json:"lag,omitempty"`
	// CaughtUp is set once this run of the server has come near the end of the archive.
	CaughtUp bool `json:"caught_up,omitempty"`
	// Retired is set while the data shows that the source has shut its clients out.
	Retired bool `json:"retired,omitempty"`
	// Dying is set on a server that has died in start after start.
	Dying bool `json:"dying,omitempty"`
}

// Source is one look at the source's repository.
type Source struct {
	// Error says why the latest look has failed. The rest is from an earlier one, if any.
	Error  string `json:"error,omitempty"`
	Stanza string `json:"stanza,omitempty"`
	// Log is the history that the source's recorded primaries wrote, and Last its last segment in the archive.
	Log  wal.Log `json:"log,omitzero"`
	Last string  `json:"last,omitempty"`
	// Archived is when the newest file arrived, and LongestPause the longest time between two of the last segments.
	Archived     time.Time     `json:"archived,omitzero"`
	LongestPause time.Duration `json:"longest_pause,omitempty"`
	// Backup is the newest of that history, and BackupStart the first segment that it needs.
	Backup      string `json:"backup,omitempty"`
	BackupStart string `json:"backup_start,omitempty"`
	BackupSize  int64  `json:"backup_size,omitempty"`
	// Successor is another stanza that has been written to since this one fell silent.
	Successor string `json:"successor,omitempty"`
}

// End is that of the last segment.
func (s Source) End() wal.LSN { return wal.StartOf(s.Last) + wal.SegmentSize }

// Fetch is how the restore command has fared.
type Fetch struct {
	// Done is the last segment that it has delivered.
	Done string `json:"done,omitempty"`
	// Failed is one that it cannot deliver. Without an Error, the archive lacks it.
	Failed string    `json:"failed,omitempty"`
	Error  string    `json:"error,omitempty"`
	Since  time.Time `json:"since,omitzero"`
}

// Follows reports whether the node is part of a standby cluster that has had no cutover, as far as it knows.
func (s NodeStatus) Follows() bool { return s.Following != nil && !s.Following.Ended }
