// Package manual keeps the documentation true to the code. It starts no machine.
package manual

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/stretchr/testify/require"
)

const root = "../.."

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

func glob(t *testing.T, patterns ...string) (paths []string) {
	t.Helper()
	for _, pattern := range patterns {
		found, err := filepath.Glob(filepath.Join(root, pattern))
		require.NoError(t, err)
		require.NotEmpty(t, found, pattern)
		paths = append(paths, found...)
	}
	return paths
}

func pages(t *testing.T) []string {
	t.Helper()
	return glob(t, "*.md", "docs/*.md", "modules/*/README.md", "modules/*/*/README.md")
}

func parse(t *testing.T, name, text string) *hclsyntax.Body {
	t.Helper()
	file, problems := hclsyntax.ParseConfig([]byte(text), name, hcl.InitialPos)
	require.Empty(t, problems)
	return file.Body.(*hclsyntax.Body)
}

// declaration is a variable or an output, with the source of its attributes.
type declaration struct {
	name       string
	attributes map[string]string
}

func declarations(t *testing.T, path string) (found []declaration) {
	t.Helper()
	text := read(t, path)
	for _, block := range parse(t, path, text).Blocks {
		d := declaration{block.Labels[0], map[string]string{}}
		for name, attribute := range block.Body.Attributes {
			d.attributes[name] = string(attribute.Expr.Range().SliceBytes([]byte(text)))
		}
		require.Contains(t, block.Body.Attributes, "description", "%s in %s", d.name, path)
		description, problems := block.Body.Attributes["description"].Expr.Value(nil)
		require.Empty(t, problems)
		d.attributes["description"] = strings.TrimSpace(description.AsString())
		found = append(found, d)
	}
	return found
}

// inputsOf returns a module's variables, the shared ones first.
func inputsOf(t *testing.T, dir string) (found []declaration) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, "variables*.tf"))
	require.NoError(t, err)
	for _, path := range paths {
		found = append(found, declarations(t, path)...)
	}
	return found
}
