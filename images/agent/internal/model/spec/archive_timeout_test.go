package spec

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestArchiveTimeoutIsReadInPostgreSQLsUnits(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"": time.Minute, "90": 90 * time.Second, "10s": 10 * time.Second, "10 min": 10 * time.Minute, "1.5h": 90 * time.Minute, "1d": 24 * time.Hour,
		"5000ms": 5 * time.Second, "100ms": 0, "0": 0, "-1": 0, "10m": 0, "soon": 0,
	} {
		assert.Equal(t, want, Spec{Settings: map[string]string{"archive_timeout": text}}.ArchiveTimeout(), text)
	}
}
