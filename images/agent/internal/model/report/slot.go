package report

// Slot is a replication slot that a user has made. Its JSON is public.
type Slot struct {
	Name string `json:"name"`
	Node string `json:"node"`
	// Database is empty for a physical slot.
	Database string `json:"database"`
	Active   bool   `json:"active"`
	// IdleSeconds is how long nobody has read from it, since the server's start at most.
	IdleSeconds   int64  `json:"idle_seconds"`
	RetainedBytes uint64 `json:"retained_bytes"`
	// Lost is set once the server has removed WAL or rows that the slot needs.
	Lost bool `json:"lost"`
}
