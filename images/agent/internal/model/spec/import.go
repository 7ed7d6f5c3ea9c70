package spec

// ImportFrom names a PostgreSQL whose databases this cluster copies, and follows until the cutover. Its password is among the secrets.
type ImportFrom struct {
	Host          string   `json:"host"`
	Port          int      `json:"port"`
	User          string   `json:"user"`
	Databases     []string `json:"databases"`
	SSLMode       string   `json:"sslmode"`
	CACertificate string   `json:"ca_certificate"`
	// WALAlertMB is how much WAL the source may keep for the import before an alert tells of it.
	WALAlertMB int `json:"wal_alert_mb"`
	// AllowAllTablesPublications says that the source's own subscribers are ready for the import's tables.
	AllowAllTablesPublications bool `json:"allow_all_tables_publications"`
}
