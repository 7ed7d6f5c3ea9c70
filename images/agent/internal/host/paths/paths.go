// Package paths names the files of a node. The systemd units in images/overlay use the same paths.
package paths

// What the platform delivers.
const (
	NodeName = "/etc/pgkeel/node"
	Spec     = "/etc/pgkeel/spec.json"
	Secrets  = "/etc/pgkeel/secrets.json"
	// DataDevice names the data disk, where the node mounts that itself.
	DataDevice = "/etc/pgkeel/data-device"
	// Delivery is the last push, on the platforms that push.
	Delivery = "/etc/pgkeel/delivery.json"
	// Source holds the ARN of the manifest on AWS, and Fetched the version that is installed.
	Source  = "/etc/pgkeel/source"
	Fetched = "/etc/pgkeel/fetched"
)

// What lives on the data disk, and so outlives the machine.
const (
	DataDisk = "/var/lib/pgkeel"
	Data     = DataDisk + "/data"
	State    = DataDisk + "/state.json"
	Outbox   = DataDisk + "/outbox.json"
	Dumps    = DataDisk + "/dumps"
	// Following is a node's part in a standby cluster.
	Following = DataDisk + "/following.json"
	// Damaged keeps the files that a repair has replaced, or that a standby has died of.
	Damaged = DataDisk + "/damaged"
	// Kept has the copies of the data that may hold commits which the primary lacks.
	Kept = DataDisk + "/kept"
	// Captures is where `pgkeel replay capture` writes by default.
	Captures = DataDisk + "/captures"
	// Jobs has a file for the last run of each job.
	Jobs = DataDisk + "/jobs"
	// Forwarding says which databases the poolers pass on to another cluster.
	Forwarding = DataDisk + "/forwarding.json"
	// ImportSource keeps the login of import_from until the source has been cleaned up, which is after that input has gone.
	ImportSource = DataDisk + "/import-source.json"
)

// The witness's other disks: one for backups, and one that it reads restore_from from.
const (
	BackupDisk = "/var/lib/pgkeel-backup"
	SourceDisk = "/var/lib/pgkeel-source"
)

// What the agent renders. It is in memory, so a full disk cannot keep a fence from taking effect.
const (
	Run         = "/run/pgkeel"
	AgentSocket = Run + "/agent.sock"
	CA          = Run + "/ca.crt"
	Certificate = Run + "/node.crt"
	Key         = Run + "/node.key"
	Passfile    = Run + "/pgpass"
	// Syslog is where PostgreSQL's unit makes /dev/log lead.
	Syslog = Run + "/syslog/dev-log"
	// Draining exists from `pgkeel drain` until the next boot.
	Draining = Run + "/draining"
)

// What the image provides.
const (
	// Exporters has a socket for each.
	Exporters  = "/run/pgkeel-exporters"
	Program    = "/usr/local/bin/pgkeel"
	PostgreSQL = "/usr/lib/pgkeel/postgresql/bin"
	Sockets    = "/run/postgresql"
	// RemoteRepmgr holds the repmgr that another node runs over SSH.
	RemoteRepmgr = "/usr/lib/pgkeel/remote"
)
