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
