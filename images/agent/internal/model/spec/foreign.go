package spec

import "cmp"

// ForeignServer is a declared server of any foreign data wrapper.
type ForeignServer struct {
	Database      string            `json:"database"`
	Wrapper       string            `json:"wrapper"`
	Extension     string            `json:"extension,omitempty"`
	Options       map[string]string `json:"options"`
	CACertificate string            `json:"ca_certificate"`
	// Users are the logins at that server, by local role.
	Users  map[string]ForeignLogin `json:"users"`
	Tables map[string]ForeignTable `json:"tables"`
}

// ExtensionName is that of the extension that makes the server's wrapper.
func (s ForeignServer) ExtensionName() string { return cmp.Or(s.Extension, s.Wrapper) }

// ForeignLogin is a user mapping. User and Password stand for the options of those names.
type ForeignLogin struct {
	User     *string           `json:"user"`
	Password *string           `json:"password"`
	Options  map[string]string `json:"options,omitempty"`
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
