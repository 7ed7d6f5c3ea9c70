package backup

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestASoundBackupIsTriedBeforeADamagedOne(t *testing.T) {
	var held contents
	for i, label := range []string{"damaged first", "sound", "damaged last"} {
		backup := set{Label: label, Error: label != "sound"}
		backup.Timestamp.Stop = int64(100 * (i + 1))
		held.Backup = append(held.Backup, backup)
	}
	for by, want := range map[time.Time][]string{
		{}: {"sound", "damaged last"}, time.Unix(250, 0): {"sound"}, time.Unix(150, 0): {"damaged first"}, time.Unix(50, 0): nil,
	} {
		var got []string
		for _, backup := range held.candidates(by) {
			got = append(got, backup.Label)
		}
		assert.Equal(t, want, got, by)
	}
}

func TestARestoreFallsBackOnOlderBackups(t *testing.T) {
	held := contents{Backup: []set{{Label: "1F"}, {Label: "1F_2D"}, {Label: "3F"}, {Label: "3F_4D"}, {Label: "3F_5D"}}}
	var tried []string
	for backup, found := held.Backup[4], true; found; backup, found = held.before(backup) {
		tried = append(tried, backup.Label)
	}
	assert.Equal(t, []string{"3F_5D", "3F", "1F_2D", "1F"}, tried)
}
