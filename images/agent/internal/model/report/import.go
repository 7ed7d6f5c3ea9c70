package report

import "fmt"

// Import is how far one database of import_from has come. Its JSON is public.
type Import struct {
	Database string      `json:"database"`
	State    ImportState `json:"state"`

	Tables       int `json:"tables"`
	TablesCopied int `json:"tables_copied"`
	// Bytes and SourceBytes are the sizes of the two databases, for as long as the copy lasts.
	Bytes       uint64 `json:"bytes,omitempty"`
	SourceBytes uint64 `json:"source_bytes,omitempty"`

	// LagSeconds is how far the side that takes no writes is behind the other. It is null during the copy.
	LagSeconds *float64 `json:"lag_seconds"`
	// RetainedBytes is the WAL that the source keeps for the import.
	RetainedBytes uint64 `json:"source_retained_bytes"`
}

// ImportState is a step in the life of an import.
type ImportState string

// The states, in their order.
const (
	ImportPreparing ImportState = "preparing"
	ImportCopying   ImportState = "copying"
	ImportIndexing  ImportState = "indexing"
	ImportFollowing ImportState = "following"
	// ImportCuttingOver has neither side take writes.
	ImportCuttingOver ImportState = "cutting over"
	ImportCutOver     ImportState = "cut over"
)

func (i Import) String() string {
	text := fmt.Sprintf("%s: %s", i.Database, i.State)
	if i.State == ImportCopying {
		text += fmt.Sprintf(", %d of %d tables, %s of about %s", i.TablesCopied, i.Tables, Size(i.Bytes), Size(i.SourceBytes))
	}
	if i.LagSeconds != nil {
		behind := "this cluster"
		if i.State == ImportCutOver {
			behind = "the source"
		}
		text += fmt.Sprintf(", %s is %.0f s behind", behind, *i.LagSeconds)
	}
	return fmt.Sprintf("%s; the source keeps %s of WAL for it", text, Size(i.RetainedBytes))
}
