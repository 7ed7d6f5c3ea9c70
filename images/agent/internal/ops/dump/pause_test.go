package dump

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"pgkeel/agent/internal/model/wal"
)

func TestOnlyACommitThatWaitsForReplayIsAStall(t *testing.T) {
	type look struct {
		waiting  []string
		received wal.LSN
	}
	for name, c := range map[string]struct {
		looks  []look
		stalls bool
	}{
		"no commits":                 {[]look{{nil, 9}, {nil, 9}, {nil, 9}}, false},
		"commits come and go":        {[]look{{[]string{"1"}, 9}, {[]string{"2"}, 9}, {[]string{"3"}, 9}}, false},
		"the standby's disk is slow": {[]look{{[]string{"1"}, 8}, {[]string{"1"}, 8}, {[]string{"1"}, 9}}, false},
		"one stays among others":     {[]look{{[]string{"1", "2"}, 9}, {[]string{"1"}, 9}, {[]string{"3", "1"}, 9}}, true},
	} {
		var watch commitWatch
		stalls := false
		for i, look := range c.looks {
			stalls = watch.stalls(commits{look.waiting, 9, time.Time{}.Add(time.Duration(i) * 600 * time.Millisecond)}, look.received)
		}
		assert.Equal(t, c.stalls, stalls, name)
	}
}
