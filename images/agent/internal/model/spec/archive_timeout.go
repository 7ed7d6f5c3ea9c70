package spec

import (
	"cmp"
	"strconv"
	"strings"
	"time"
)

// DefaultArchiveTimeout holds unless postgresql_settings has another.
const DefaultArchiveTimeout = "1min"

// ArchiveTimeout is 0 if that is off, or is no time.
func (s Spec) ArchiveTimeout() time.Duration {
	units := map[string]time.Duration{
		"us": time.Microsecond, "ms": time.Millisecond, "": time.Second, "s": time.Second, "min": time.Minute, "h": time.Hour, "d": 24 * time.Hour,
	}
	text := strings.TrimSpace(cmp.Or(s.Settings["archive_timeout"], DefaultArchiveTimeout))
	number := strings.TrimRight(text, "usminhd")
	count, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if err != nil {
		return 0
	}
	return max(time.Duration(count*float64(units[text[len(number):]])).Round(time.Second), 0)
}

// SourceSilence is how long a standby cluster's source has to archive nothing to count as stopped. A live one commits all
// the time, and so ends a segment in each archive_timeout, which the two clusters are to share.
func (s Spec) SourceSilence() time.Duration { return max(150*time.Second, 2*s.ArchiveTimeout()) }
