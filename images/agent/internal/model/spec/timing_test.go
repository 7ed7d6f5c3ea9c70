package spec

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestOnlyThePatientProfileChecksLessOften(t *testing.T) {
	for profile, period := range map[string]time.Duration{"fast": time.Second, "default": time.Second, "patient": 5 * time.Second} {
		assert.Equal(t, period, profiles[profile].Check(time.Second), profile)
	}
}
