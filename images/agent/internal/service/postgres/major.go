package postgres

import (
	"os"
	"path/filepath"
	"strconv"

	"pgkeel/agent/internal/host/paths"
)

// Major is the major version of this image's PostgreSQL. It is 0 where there is none.
func Major() int {
	installation, _ := os.Readlink(filepath.Dir(paths.PostgreSQL))
	major, _ := strconv.Atoi(filepath.Base(installation))
	return major
}

// OriginsSetting names the setting that limits the replication origins of that major version.
func OriginsSetting(major int) string {
	if major >= 18 {
		return "max_active_replication_origins"
	}
	return "max_replication_slots"
}
