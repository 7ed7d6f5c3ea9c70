package spec

// ForeignServer is a declared server of postgres_fdw or file_fdw.
type ForeignServer struct {
	Database      string            `json:"database"`
	Wrapper       string            `json:"wrapper"`
	Options       map[string]string `json:"options"`
	CACertificate string            `json:"ca_certificate"`
	// Users are the logins at that server, by local role.
	Users  map[string]ForeignLogin `json:"users"`
	Tables map[string]ForeignTable `json:"tables"`
}

// ForeignLogin is a user mapping.
type ForeignLogin struct {
	User     string `json:"user"`
	Password string `json:"password"`
}

// ForeignTable is a declared foreign table. One of file_fdw reads Content, or the output of Program.
type ForeignTable struct {
	Columns     []Column          `json:"columns"`
	Options     map[string]string `json:"options"`
	Content     *string           `json:"content"`
	Program     []string          `json:"program"`
	Environment map[string]string `json:"environment"`
}

// Column belongs to a foreign table.
type Column struct {
	Name string `json:"name"`
	Type string `json:"type"`
}
