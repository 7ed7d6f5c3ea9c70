package peer

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"pgkeel/agent/internal/decide"
)

func TestLossIsToldFromACut(t *testing.T) {
	for name, test := range map[string]struct {
		lost         []int
		before, want decide.Link
	}{
		"no loss":                {lost: []int{0, 0, 0, 0, 0, 0}, want: decide.Sound},
		"a dead host":            {lost: []int{4, 10, 10, 10, 10, 10}, want: decide.Sound},
		"a cut that just ended":  {lost: []int{4, 10, 10, 10, 10, 3}, want: decide.Shaky},
		"loss that just began":   {lost: []int{3, 5}, want: decide.Shaky},
		"light loss":             {lost: []int{1, 0, 2, 1, 0, 1}, want: decide.Shaky},
		"lasting loss":           {lost: []int{3, 5, 1, 4, 10, 3}, want: decide.Lossy},
		"a lull in lasting loss": {lost: []int{3, 5, 1, 0, 1, 3}, before: decide.Lossy, want: decide.Lossy},
		"loss that has ended":    {lost: []int{3, 5, 0, 0, 0, 0}, before: decide.Lossy, want: decide.Sound},
	} {
		assert.Equal(t, test.want, judge(test.lost, test.before), name)
	}
}
