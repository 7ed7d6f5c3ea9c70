package report

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// With two degrees of freedom, Student's t is 4.303.
func TestAnIntervalFollowsStudentsT(t *testing.T) {
	assert.Equal(t, "2.00 (-0.48 to 4.48), within the noise", pairedDifference(Series{11, 22, 33}, Series{10, 20, 30}).against(0, "%.2f"))
	assert.Equal(t, "10.00 (6.49 to 13.51)", difference(Series{11, 12, 13}, Series{1, 2, 3}).against(0, "%.2f"))
}

func TestPairingSeesThroughADriftOfTheMachine(t *testing.T) {
	assert.Equal(t, "1.10 (1.10 to 1.10)", pairedRatio(Series{110, 550, 1100, 7}, Series{100, 500, 1000}).against(1, "%.2f"))
}

func TestOneRunShowsNothing(t *testing.T) {
	assert.Equal(t, "9.0 (one run), within the noise", pairedRatio(Series{9}, Series{1}).against(1, "%.1f"))
	assert.Empty(t, pairedRatio(Series{9}, nil).against(1, "%.1f"))
	assert.Empty(t, difference(Series{9, 8}, nil).against(0, "%.1f"))
}
