package datadir

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"pgkeel/agent/internal/model/alert"
)

// KeptCopy is data that may hold acknowledged commits that the primary lacks. Only a human removes it.
type KeptCopy struct{ Dir, Why string }

// Name is the time at which it was set aside.
func (k KeptCopy) Name() string { return filepath.Base(k.Dir) }

// Kept returns the node's kept copies, the oldest first.
func Kept() (copies []KeptCopy) {
	for _, dir := range dataDisk.copies(kept) {
		if holdsData(dir) {
			note, _ := os.ReadFile(filepath.Join(dir, noteFile)) // the copy counts without it
			why, _, _ := strings.Cut(string(note), "\n")
			copies = append(copies, KeptCopy{dir, why})
		}
	}
	return copies
}

// KeptAlerts has one alert for as long as the node has a kept copy.
func KeptAlerts(node string) []alert.Alert {
	var sentences []string
	for _, k := range Kept() {
		sentences = append(sentences, fmt.Sprintf("%s keeps a copy of its data in %s, which may hold commits that the primary lacks: %s.", node, k.Dir, k.Why))
	}
	if len(sentences) == 0 {
		return nil
	}
	return []alert.Alert{{
		Name: alert.CopyKept, Summary: strings.Join(sentences, " "),
		Action: fmt.Sprintf("On %s, run `sudo pgkeel kept` to read its rows, and then remove it.", node),
	}}
}
