package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const clusterInputs = "modules/cluster/variables.tf"

// enterCopy moves the test into a copy of what the generator and its lint need.
func enterCopy(t *testing.T) {
	t.Helper()
	dir := t.TempDir()
	t.Chdir("../..")
	args := []string{"--parents", "--target-directory", dir}
	for _, pattern := range []string{rulesPath, "modules/*/*.tf", "envs/*/*.tf", "scripts/lint", "scripts/env.sh", "test/go.*", "test/inputs/*.go"} {
		paths, err := filepath.Glob(pattern)
		require.NoError(t, err)
		args = append(args, paths...)
	}
	output, err := exec.CommandContext(t.Context(), "cp", args...).CombinedOutput()
	require.NoError(t, err, "%s", output)
	t.Chdir(dir)
}

func content(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

// edit replaces the first from. An empty one stands for the start of the file.
func edit(t *testing.T, path, from, to string) {
	t.Helper()
	text := content(t, path)
	require.Contains(t, text, from)
	require.NoError(t, os.WriteFile(path, []byte(strings.Replace(text, from, to, 1)), 0o644))
}

func TestTheLintFailsOnDrift(t *testing.T) {
	enterCopy(t)
	output, err := exec.CommandContext(t.Context(), "scripts/lint", "inputs").CombinedOutput()
	require.NoError(t, err, "%s", output)

	edit(t, "envs/local/variables.tf", "optional(bool)", "optional(string)")
	output, err = exec.CommandContext(t.Context(), "scripts/lint", "inputs").CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(output), "envs/local/variables.tf is out of date: run `make reference`")
}

func TestDriftIsFoundAndRepaired(t *testing.T) {
	for name, c := range map[string]struct{ path, from, to, stale string }{
		"an edited copy":     {"modules/aws/variables-shared.tf", "sensitive = true", "sensitive = false", "modules/aws/variables-shared.tf"},
		"a shared type":      {clusterInputs, "    owner ", "    locale = optional(string)\n    owner ", "envs/libvirt-spread/variables.tf"},
		"a platform's type":  {"modules/local/variables.tf", "    cpus ", "    swap_mb = optional(number)\n    cpus ", "envs/local/variables.tf"},
		"an exception":       {rulesPath, `"10.42.0.0/22"`, `"10.43.0.0/22"`, "envs/aws-two-replica/variables.tf"},
		"a missing argument": {"modules/libvirt/cluster.tf", "  backup              = var.backup\n", "", "modules/libvirt/cluster.tf"},
	} {
		t.Run(name, func(t *testing.T) {
			enterCopy(t)
			edit(t, c.path, c.from, c.to)
			before := content(t, c.stale)
			require.ErrorContains(t, run(true), c.stale+" is out of date")
			require.Equal(t, before, content(t, c.stale), "a check writes nothing")

			require.NoError(t, run(false))
			assert.NoError(t, run(true))
		})
	}
}

func TestOneEditAddsAnInputEverywhere(t *testing.T) {
	enterCopy(t)
	edit(t, clusterInputs, "", `variable "audit" {
  description = "Logs \"who\", as $${user}."
  type = object({
    level = optional(number, -1)
    sinks = optional(map(object({ tls = optional(bool, true) })), {})
  })
  default   = {}
  nullable  = false
  sensitive = true

  validation {
    condition     = var.audit.level < 9
    error_message = "Too high."
  }
}
`)
	require.NoError(t, run(false))

	const want = `variable "audit" {
  description = "Logs \"who\", as $${user}."
  type = object({
    level = optional(number)
    sinks = optional(map(object({ tls = optional(bool) })))
  })
  default   = null
  sensitive = true
}
`
	for _, l := range layers {
		calls, err := filepath.Glob(l.pattern)
		require.NoError(t, err)
		require.NotEmpty(t, calls)
		for _, path := range calls {
			assert.Contains(t, content(t, filepath.Join(filepath.Dir(path), l.generated)), want)
			assert.Regexp(t, `(?m)^  audit += var\.audit$`, content(t, path), path)
		}
	}
}

func TestMistakesAreRefused(t *testing.T) {
	for name, c := range map[string]struct{ path, from, to, message string }{
		"a constant in place of an input": {"modules/aws/cluster.tf", "= var.backup\n", "= null\n", "var.backup is declared but not passed on"},
		"another input in its place":      {"envs/local/main.tf", "= var.monitoring", "= var.maintenance", "var.monitoring is declared but not passed on"},
		"only a part of it":               {"envs/local/main.tf", "= var.pooling", "= { pool_size = var.pooling.pool_size }", "var.pooling is declared but not passed on"},
		"a copy by hand":                  {"modules/local/variables.tf", "", "variable \"roles\" {}\n", `"roles" is also written by hand`},
		"a default that null would erase": {clusterInputs, "", "variable \"audit\" { default = true }\n", "set nullable = false"},
		"a second type":                   {rulesPath, `default = "local"`, "type = number", `"name" already has a type`},
		"a misspelt input":                {rulesPath, `variable "monitoring"`, `variable "monitor"`, `there is no input "monitor"`},
		"a misspelt omission":             {rulesPath, `"egress_ports"`, `"egress_port"`, `there is no input "egress_port" to omit`},
		"a misspelt attribute":            {rulesPath, "required = true", "needed = true", "Unsupported argument"},
		"a misspelt folder":               {rulesPath, `"envs/local"`, `"env/local"`, `no folder matches "env/local"`},
		"a root without the call":         {"envs/local/main.tf", `module "pgkeel"`, `module "other"`, `there is no module "pgkeel"`},
		"a call of another module":        {"envs/local/main.tf", "modules/local", "modules/aws-vpc", "neither modules/cluster nor a platform"},
	} {
		t.Run(name, func(t *testing.T) {
			enterCopy(t)
			edit(t, c.path, c.from, c.to)
			assert.ErrorContains(t, run(true), c.message)
			assert.ErrorContains(t, run(false), c.message)
		})
	}
}
