package report

import (
	"fmt"
	"slices"
	"strings"
)

// Origin says how a part was measured. It names the tree by its VERSION, since a commit hash does not survive a rebase.
type Origin struct {
	Date     string            `json:"date"`
	Command  string            `json:"command"`
	Version  string            `json:"version"`
	Hardware string            `json:"hardware"`
	Packages map[string]string `json:"packages"`
	Minutes  float64           `json:"minutes"`
	// Failed is set if a check failed or a wait ran out, so samples may be missing.
	Failed bool `json:"failed"`
	// Caveat is written into the stored results by hand, when the page no longer describes how a part was measured.
	Caveat string `json:"caveat,omitempty"`
}

// grouped gives a line for each different description that is not empty, after the parts that have it.
func (r Results) grouped(describe func(Origin) string) (lines []string) {
	var descriptions []string
	parts := map[string][]string{}
	for _, name := range r.names() {
		description := describe(r.Parts[name].Origin)
		if description != "" && !slices.Contains(descriptions, description) {
			descriptions = append(descriptions, description)
		}
		parts[description] = append(parts[description], "`"+name+"`")
	}
	for _, description := range descriptions {
		lines = append(lines, strings.Join(parts[description], ", ")+": "+description)
	}
	return lines
}

// Caveats and the other methods that return text are exported for the page's template.
func (r Results) Caveats() []string {
	return r.grouped(func(o Origin) string {
		if o.Failed {
			return "A check failed or a wait ran out, so samples may be missing."
		}
		return o.Caveat
	})
}

// Machines names the hardware and the packages.
func (r Results) Machines() []string {
	return r.grouped(func(o Origin) string { return o.Hardware + "; " + listed(o.Packages) + "." })
}

// OriginTable has a row for each part.
func (r Results) OriginTable() fmt.Stringer {
	t := table{{"Part", "Date", "pgkeel", "Command", "Minutes"}}
	for _, name := range r.names() {
		o := r.Parts[name]
		t = append(t, []string{"`" + name + "`", o.Date, o.Version, "`" + o.Command + "`", fixed(o.Minutes, 1)})
	}
	return t
}
