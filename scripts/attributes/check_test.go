package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func findings(t *testing.T, files map[string]string) string {
	root := t.TempDir()
	platform, err := filepath.Abs("../../modules/local")
	require.NoError(t, err)
	for name, text := range files {
		text = strings.ReplaceAll(text, "CALL", `module "db" {`+"\n"+`source = "`+platform+`"`+"\n")
		require.NoError(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o600))
	}
	found, err := check(root, nil)
	require.NoError(t, err)
	return strings.Join(found, "\n")
}

func TestAMisspeltAttributeIsFoundWhereverItIsWritten(t *testing.T) {
	const untyped, typed = "variable \"b\" {}\nCALL backup = var.b\n}", "variable \"b\" { type = object({ passphrase = optional(string) }) }"
	for where, files := range map[string]map[string]string{
		"the call":        {"main.tf": "CALL backup = { pasphrase = \"secret\" }\n}"},
		"a local":         {"main.tf": "locals { b = { pasphrase = \"secret\" } }\nCALL backup = true ? merge(local.b, {}) : null\n}"},
		"a variable file": {"main.tf": typed, "terraform.tfvars": "b = {\r\n\"pasphrase\" = \"secret\"\r\n}\r\n"},
		"JSON":            {"main.tf": untyped, "x.auto.tfvars.json": `{"b": {"pasphrase": "secret"}}`},
	} {
		found := findings(t, files)
		assert.Contains(t, found, `has no attribute "pasphrase". Did you mean "passphrase"?`, where)
		assert.NotContains(t, found, "secret", where)
	}
	assert.Contains(t, findings(t, map[string]string{"main.tf": "CALL roles = { for name in [] : name => { Login = true } }\n}"}),
		`main.tf:3: roles[*] has no attribute "Login". Did you mean "login"?`)
}

func TestTheExampleEnvironmentsPass(t *testing.T) {
	roots, err := filepath.Glob("../../envs/*")
	require.NoError(t, err)
	require.NotEmpty(t, roots)
	for _, root := range roots {
		found, err := check(root, filesIn(root, "terraform.tfvars.example"))
		require.NoError(t, err)
		assert.Empty(t, found, root)
	}
}
