package spec

import "time"

// Backup says how pgBackRest keeps the data.
type Backup struct {
	// ID is chosen with the Terraform state, so clusters of one name differ in it.
	ID            string   `json:"id"`
	Enabled       bool     `json:"enabled"`
	Schedule      Schedule `json:"schedule"`
	FullEveryDays int      `json:"full_every_days"`
	RetentionDays int      `json:"retention_days"`
	DrillSchedule Schedule `json:"drill_schedule"`
	// S3 is nil where the repository is on a disk of the witness.
	S3 *Bucket `json:"s3"`
}

// RestoreFrom names the backups that a new cluster starts from.
type RestoreFrom struct {
	Name string `json:"name"`
	// Time is zero for the end of the archive.
	Time   time.Time `json:"time"`
	Stanza string    `json:"stanza"`
	S3     *Bucket   `json:"s3"`
	// AsOf is zero to read the bucket as it is now. The digest then lacks it, as that of an older agent does.
	AsOf time.Time `json:"as_of,omitzero"`
	// Follow makes a new cluster a standby cluster of the source, until its cutover.
	Follow bool `json:"follow,omitempty"`
}

// Follows reports whether a new cluster would be a standby cluster. It says nothing of a cutover.
func (s Spec) Follows() bool { return s.RestoreFrom != nil && s.RestoreFrom.Follow }

// Bucket is in S3, or in a store that speaks its protocol.
type Bucket struct {
	Name          string `json:"bucket"`
	Endpoint      string `json:"endpoint"`
	Region        string `json:"region"`
	PathStyle     bool   `json:"path_style"`
	CACertificate string `json:"ca_certificate"`
}

// RepositoryKeys open a repository. Without an access key, the machine's own role opens a bucket.
type RepositoryKeys struct {
	Passphrase string `json:"passphrase"`
	AccessKey  string `json:"access_key"`
	SecretKey  string `json:"secret_key"`
}
