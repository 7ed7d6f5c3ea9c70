// Package verify finds the damaged pages of a node while it runs, and says where each has a clean copy.
package verify

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"pgkeel/agent/internal/service/postgres/page"
)

// Report is what a scan of one node has found.
type Report struct {
	Node string
	// Unchecked says why there was no whole scan.
	Unchecked string
	Bytes     int64
	Damage    []Damage
	// Unsettled is set if the server could not be made to write its pages out before they were judged.
	Unsettled bool
}

// Damage is that of one file. The names are empty if no catalog could tell them.
type Damage struct {
	File               page.File
	Database, Relation string
	// Logged is set if every node should have the same pages in this file.
	Logged bool
	Blocks []Block
	// More counts the suspect blocks that follow the listed ones.
	More int
}

// Block is a damaged page.
type Block struct {
	Number uint32
	Flaw   page.Flaw
	// Donor is a node whose copy of the page passes its checksum, if there is one.
	Donor string
	// ZerosElsewhere is set if another node has the page, and nothing but zeros in it.
	ZerosElsewhere bool
}

// Clean reports whether every page was read and found sound.
func (r Report) Clean() bool { return r.Unchecked == "" && len(r.Damage) == 0 }

// Place is where that block of the file is.
func (d Damage) Place(block Block) page.Place { return page.Place{File: d.File, Block: block.Number} }

var forks = map[string]string{"fsm": "the free space map of ", "vm": "the visibility map of ", "init": "the initial state of "}

// Describe names a block for the DBA.
func (d Damage) Describe(block Block) string {
	name, _ := d.File.Name()
	database, relation := "database "+d.Database, d.Relation
	if name.Database == 0 {
		database = "the shared catalog"
	} else if d.Database == "" {
		database = fmt.Sprint("the database with OID ", name.Database)
	}
	if relation == "" {
		relation = "an unknown relation"
	}
	return fmt.Sprintf("%s, %s%s, block %d (file %s)", database, forks[name.Fork], relation, block.Number, d.File)
}

// Findings has a sentence for each thing that is wrong.
func (r Report) Findings() (sentences []string) {
	if r.Unchecked != "" {
		return []string{fmt.Sprintf("%s could not be checked: %s.", r.Node, r.Unchecked)}
	}
	for _, damage := range r.Damage {
		for _, block := range damage.Blocks {
			sentence := fmt.Sprintf("%s: %s %s", r.Node, damage.Describe(block), block.Flaw)
			if block.Donor != "" {
				sentence += "; " + block.Donor + " has a clean copy"
			}
			sentences = append(sentences, sentence+".")
		}
		if damage.More > 0 {
			sentences = append(sentences, fmt.Sprintf("%s: %d more blocks of %s are suspect.", r.Node, damage.More, damage.File))
		}
	}
	if r.Unsettled && len(sentences) > 0 {
		sentences = append(sentences, r.Node+" could not write a checkpoint. If it is recovering from a crash, that may yet rewrite these pages.")
	}
	return sentences
}

// Verdict sums the reports up. Its error is short enough for an alert, and names every node at fault.
func Verdict(reports []Report) (summary string, err error) {
	const quoted = 3
	var nodes, faults []string
	var bytes int64
	for _, r := range reports {
		nodes, bytes = append(nodes, r.Node), bytes+r.Bytes
		findings := r.Findings()
		if left := len(findings) - quoted; left > 0 {
			findings = append(findings[:quoted], fmt.Sprintf("`pgkeel verify` lists %d more on %s.", left, r.Node))
		}
		faults = append(faults, findings...)
	}
	if slices.ContainsFunc(reports, func(r Report) bool { return len(r.Damage) > 0 }) {
		faults = append(faults, "Run `sudo pgkeel repair`.")
	}
	if len(faults) > 0 {
		return "", errors.New(strings.Join(faults, "\n"))
	}
	return fmt.Sprintf("No damage in %d pages on %s.", bytes/page.Size, strings.Join(nodes, ", ")), nil
}
