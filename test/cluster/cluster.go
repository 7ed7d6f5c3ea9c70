// Package cluster applies real clusters for tests, observes them, breaks them and destroys them.
package cluster

import (
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gruntwork-io/terratest/modules/logger"
	"github.com/gruntwork-io/terratest/modules/terraform"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Vars are the inputs of a root module.
type Vars map[string]any

// Options describe a cluster. The zero value is envs/local with its defaults.
type Options struct {
	Vars Vars
	// Binary is terraform or tofu. The default is $PGKEEL_TERRAFORM.
	Binary string
	// Source is the address of modules/local. The default is this checkout's.
	Source string
}

// Cluster is one root module and the machines that it made.
type Cluster struct {
	Platform
	// ApplyOutput is what the latest apply printed.
	ApplyOutput string

	name      string
	vars      Vars
	terraform *terraform.Options
	outputs   outputs
	destroyed bool
}

type outputs struct {
	Nodes struct {
		Value map[string]struct{ Address string }
	}
	ScrapeTargets  struct{ Value json.RawMessage }              `json:"scrape_targets"`
	CACertificate  struct{ Value string }                       `json:"ca_certificate"`
	ConnectionURIs struct{ Value map[string]map[string]string } `json:"connection_uris"`
	RolePasswords  struct{ Value map[string]string }            `json:"role_passwords"`
	SSH            struct {
		Value struct {
			User       string
			PrivateKey string `json:"private_key"`
			KnownHosts string `json:"known_hosts"`
		}
	}
}

// Start applies a new cluster, which is destroyed when the test ends.
func Start(t *testing.T, options Options) *Cluster {
	t.Helper()
	c := Prepare(t, options)
	c.Apply(t, nil)
	return c
}

// Prepare initialises a copy of envs/local with a name and a network of its own, and applies nothing.
// When the test ends, whatever was applied is destroyed.
func Prepare(t *testing.T, options Options) *Cluster {
	t.Helper()
	return prepare(t, "local", options, func(c *Cluster) Platform {
		// Registered first, so it runs after the destroy.
		t.Cleanup(func() { asRoot(t, "rm", "-f", c.BackupDisk()) })
		return &local{Connections: NewConnections(c.Login), dir: c.Dir(), name: c.name, network: c.vars["network_cidr"].(string)}
	})
}

func prepare(t *testing.T, env string, options Options, platform func(*Cluster) Platform) *Cluster {
	t.Helper()
	name := "test-" + strings.ToLower(rand.Text()[:8])
	vars := Vars{"name": name, "network_cidr": freeNetwork(t)}
	maps.Copy(vars, options.Vars)

	// The state has to outlive a failed destroy, which t.TempDir would not allow.
	root := filepath.Join(os.TempDir(), "pgkeel-"+name)
	dir := copyEnv(t, root, env)
	if options.Source != "" {
		useSource(t, dir, options.Source)
	}
	c := &Cluster{name: vars["name"].(string), vars: vars, terraform: terraformOptions(t, dir, options.Binary)}
	c.Platform = platform(c)
	c.SetVars(t, nil)
	t.Cleanup(func() {
		if t.Failed() && !c.destroyed {
			t.Log(c.Logs())
		}
		if t.Failed() {
			c.terraform.EnvVars = map[string]string{"PGKEEL_ABANDON": "1"}
		}
		if !c.destroyed {
			c.Destroy(t)
		}
		assert.NoError(t, os.RemoveAll(root))
	})
	t.Logf("cluster %s: PGKEEL_ENV=%s", name, dir)
	terraform.Init(t, c.terraform)
	return c
}

// Running returns the cluster of the root module in $PGKEEL_ENV, or nil if that is not set.
// It saves the apply while working on a test, and is not destroyed.
func Running(t *testing.T) *Cluster {
	t.Helper()
	dir := os.Getenv("PGKEEL_ENV")
	if dir == "" {
		return nil
	}
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(repository(), dir)
	}
	c := &Cluster{terraform: terraformOptions(t, dir, "")}
	c.Platform = &local{Connections: NewConnections(c.Login), dir: dir}
	c.readOutputs(t)
	c.name = c.Status(t).Cluster
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(c.Logs())
		}
	})
	return c
}

// Apply changes the given inputs, and requires the apply to succeed.
func (c *Cluster) Apply(t *testing.T, changes Vars) {
	t.Helper()
	if err := c.TryApply(t, changes); err != nil {
		t.Fatalf("apply failed:\n%s", c.ApplyOutput)
	}
}

// TryApply is Apply for an apply that may fail.
func (c *Cluster) TryApply(t *testing.T, changes Vars) error {
	t.Helper()
	c.SetVars(t, changes)
	c.destroyed = false
	var err error
	if c.ApplyOutput, err = terraform.ApplyE(t, c.terraform); err == nil {
		c.readOutputs(t)
	}
	return err
}

// Destroy requires the destroy to succeed and to leave nothing behind.
func (c *Cluster) Destroy(t *testing.T) {
	t.Helper()
	if output, err := c.TryDestroy(t); err != nil {
		t.Fatalf("destroy failed in %s:\n%s", c.terraform.TerraformDir, output)
	}
	assert.Empty(t, c.Traces(t), "destroy left something behind")
}

// TryDestroy returns what a destroy that may fail printed.
func (c *Cluster) TryDestroy(t *testing.T) (string, error) {
	t.Helper()
	output, err := terraform.DestroyE(t, c.terraform)
	c.destroyed = err == nil
	return output, err
}

// RequireEmptyPlan fails if an apply would change anything.
func (c *Cluster) RequireEmptyPlan(t *testing.T) {
	t.Helper()
	output, err := terraform.RunTerraformCommandE(t, c.terraform, "plan", "-input=false", "-no-color", "-detailed-exitcode")
	if err != nil {
		t.Fatalf("the plan is not empty:\n%s", output)
	}
}

// Elsewhere returns the cluster as another machine has it: with a copy of the inputs and the state,
// a temporary folder of its own, and no image.
func (c *Cluster) Elsewhere(t *testing.T) *Cluster {
	t.Helper()
	root := filepath.Join(t.TempDir(), "checkout")
	dir := copyEnv(t, root, filepath.Base(c.Dir()))
	require.NoError(t, os.Remove(filepath.Join(root, "build")))
	for _, file := range []string{"terraform.tfstate", "terraform.tfvars.json"} {
		content, err := os.ReadFile(filepath.Join(c.Dir(), file))
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(dir, file), content, 0o600))
	}
	other := *c
	other.terraform = terraformOptions(t, dir, c.terraform.TerraformBinary)
	other.terraform.EnvVars = map[string]string{"TMPDIR": shortTempDir(t)}
	terraform.Init(t, other.terraform)
	return &other
}

// Replace applies with -replace on one resource, and returns what that printed.
func (c *Cluster) Replace(t *testing.T, address string) (string, error) {
	t.Helper()
	return terraform.RunTerraformCommandE(t, c.terraform, "apply", "-auto-approve", "-input=false", "-no-color", "-replace="+address)
}

// Var returns the value that the test gave an input.
func (c *Cluster) Var(name string) any {
	return c.vars[name]
}

// Dir returns the root module's directory.
func (c *Cluster) Dir() string { return c.terraform.TerraformDir }

// Nodes returns the names of the nodes, sorted.
func (c *Cluster) Nodes() []string {
	return slices.Sorted(maps.Keys(c.outputs.Nodes.Value))
}

// Address returns a node's own address.
func (c *Cluster) Address(node string) string {
	return c.outputs.Nodes.Value[node].Address
}

// Login returns the outputs ssh and nodes.
func (c *Cluster) Login() Login {
	ssh := c.outputs.SSH.Value
	login := Login{User: ssh.User, PrivateKey: ssh.PrivateKey, KnownHosts: ssh.KnownHosts, Addresses: map[string]string{}}
	for _, node := range c.Nodes() {
		login.Addresses[node] = c.Address(node)
	}
	return login
}

// URI returns the URI of a database's owner at an endpoint, with the cluster's CA as sslrootcert.
func (c *Cluster) URI(t *testing.T, database, endpoint string) string {
	t.Helper()
	uri := c.outputs.ConnectionURIs.Value[database][endpoint]
	require.NotEmpty(t, uri, "connection_uris has no %s for database %q", endpoint, database)
	return uri + "&sslrootcert=" + escape(c.Path(".terraform/test-ca.crt"))
}

// URIAs is URI for another role, with its password from the output role_passwords, and for any database.
func (c *Cluster) URIAs(t *testing.T, role, database, endpoint string) string {
	t.Helper()
	uri, err := url.Parse(c.URI(t, "app", endpoint))
	require.NoError(t, err)
	require.Contains(t, c.outputs.RolePasswords.Value, role)
	uri.User, uri.Path = url.UserPassword(role, c.outputs.RolePasswords.Value[role]), "/"+database
	return uri.String()
}

// CACertificate returns the output ca_certificate.
func (c *Cluster) CACertificate() string {
	return c.outputs.CACertificate.Value
}

// ScrapeTargets returns the output scrape_targets, as JSON.
func (c *Cluster) ScrapeTargets() []byte { return c.outputs.ScrapeTargets.Value }

// SetVars changes inputs, and applies nothing. It goes through a file, so that no value has to survive a command line.
func (c *Cluster) SetVars(t *testing.T, changes Vars) {
	t.Helper()
	require.NotNil(t, c.vars, "the inputs of the cluster in PGKEEL_ENV are not the test's to change")
	maps.Copy(c.vars, changes)
	content, err := json.Marshal(c.vars)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(c.terraform.TerraformDir, "terraform.tfvars.json"), content, 0o600))
}

func (c *Cluster) readOutputs(t *testing.T) {
	t.Helper()
	c.outputs = outputs{}
	require.NoError(t, json.Unmarshal([]byte(terraform.OutputJson(t, c.terraform, "")), &c.outputs))
	// A client that reads this at each connection follows a change of CA, as a user's would have to.
	require.NoError(t, os.WriteFile(c.Path(".terraform/test-ca.crt.new"), []byte(c.CACertificate()), 0o600))
	require.NoError(t, os.Rename(c.Path(".terraform/test-ca.crt.new"), c.Path(".terraform/test-ca.crt")))
}

func terraformOptions(t *testing.T, dir, binary string) *terraform.Options {
	t.Helper()
	if binary == "" {
		binary = os.Getenv("PGKEEL_TERRAFORM")
	}
	require.NotEmpty(t, binary, "run `make test-cluster`, or source scripts/env.sh first")
	// terratest would log the sensitive outputs.
	return &terraform.Options{TerraformDir: dir, TerraformBinary: binary, NoColor: true, Logger: logger.Discard}
}

// escape percent-encodes a value of a URI's query. PostgreSQL's clients do not read "+" as a space.
func escape(value string) string {
	return strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
}
