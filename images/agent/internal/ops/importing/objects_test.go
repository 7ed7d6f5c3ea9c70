package importing

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyWhatHasComeApartSinceTheCopyIsADifference(t *testing.T) {
	sourceAtCopy := objects{"reworded": "old words", "unrestored": "x", "altered there": "1", "altered here": "1", "altered on both": "1", "dropped there": "x", "dropped on both": "x"}
	targetAtCopy := objects{"reworded": "new words", "declared": "x", "altered there": "1", "altered here": "1", "altered on both": "1", "dropped there": "x", "dropped on both": "x"}
	source := objects{"reworded": "old words", "unrestored": "x", "altered there": "2", "altered here": "1", "altered on both": "2", "new on both": "x", "new there": "x"}
	target := objects{"reworded": "new words", "declared": "x", "altered there": "1", "altered here": "2", "altered on both": "2", "dropped there": "x", "new on both": "x", "new here": "x"}

	assert.Equal(t, []string{
		"altered here", "altered there", "dropped there (only on this cluster)", "new here (only on this cluster)",
		"new there (only on the source)", "unrestored (only on the source)",
	}, differences(source, target, sourceAtCopy, targetAtCopy))
}

func TestSpellingsOfOneCollationAreAlike(t *testing.T) {
	assert.Equal(t, plainCollation("UTF8, en_US.UTF-8"), plainCollation("UTF8, en_US.utf8"))
	assert.Equal(t, plainCollation("UTF8, POSIX"), plainCollation("UTF8, C.UTF-8"))
	assert.NotEqual(t, plainCollation("UTF8, en_US.UTF-8"), plainCollation("UTF8, C.UTF-8"))
	assert.NotEqual(t, plainCollation("LATIN1, C"), plainCollation("UTF8, C"))
}
