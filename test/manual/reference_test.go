package manual

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "write the references")

const marker = "<!-- The rest is written by `make reference`. -->\n"

func TestTheReferencesAreCurrent(t *testing.T) {
	for _, variables := range glob(t, "modules/*/variables.tf", "modules/*/*/variables.tf") {
		dir := filepath.Dir(variables)
		readme := filepath.Join(dir, "README.md")
		head, _, found := strings.Cut(read(t, readme), marker)
		require.True(t, found, "%s lacks the line %s", readme, marker)
		want := head + marker + reference(t, dir)
		if *update {
			require.NoError(t, os.WriteFile(readme, []byte(want), 0o644))
		}
		assert.Equal(t, want, read(t, readme), "run `make reference`")
	}
}

func reference(t *testing.T, dir string) string {
	t.Helper()
	var text strings.Builder
	row := func(cells ...string) {
		for _, cell := range cells {
			fmt.Fprintf(&text, "| %s ", strings.ReplaceAll(cell, "|", `\|`))
		}
		text.WriteString("|\n")
	}
	text.WriteString("\n## Inputs\n\n| Name | Description | Type | Default |\n|---|---|---|---|\n")
	for _, input := range inputsOf(t, dir) {
		require.Contains(t, input.attributes, "type", "%s in %s", input.name, dir)
		row(input.title(), input.attributes["description"], oneLine(input.attributes["type"]), cmp.Or(oneLine(input.attributes["default"]), "required"))
	}
	text.WriteString("\n## Outputs\n\n| Name | Description |\n|---|---|\n")
	for _, output := range declarations(t, dir+"/outputs.tf") {
		row(output.title(), output.attributes["description"])
	}
	return text.String()
}

func (d declaration) title() string {
	if d.attributes["sensitive"] == "true" {
		return "`" + d.name + "` (sensitive)"
	}
	return "`" + d.name + "`"
}

// oneLine puts commas where line breaks have parted the attributes.
func oneLine(source string) string {
	if source == "" {
		return ""
	}
	source = regexp.MustCompile(`([^{\[(,\s])\n\s*(\w)`).ReplaceAllString(regexp.MustCompile(`(?m)\s*#.*$`).ReplaceAllString(source, ""), "$1, $2")
	return "`" + strings.Join(strings.Fields(source), " ") + "`"
}
