package postgres

// What a dump and the agent both need to know, since either may have to set replay free.
const (
	// DumpApplication is the application_name of a dump's tools.
	DumpApplication = "pgkeel_dump"
	// DumpSessions selects their sessions.
	DumpSessions = `FROM pg_stat_activity WHERE usename = 'postgres' AND application_name = '` + DumpApplication + `'`
	// EndDump ends them, and with them their locks.
	EndDump = `SELECT pg_terminate_backend(pid) ` + DumpSessions
	// Unpause undoes pg_wal_replay_pause, and does nothing on a primary.
	Unpause = `SELECT pg_wal_replay_resume() WHERE pg_is_in_recovery()`
)
