package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclparse"
	"github.com/zclconf/go-cty/cty"
)

// module is what one folder declares.
type module struct {
	types map[string]cty.Type
	// values has, under "local.NAME" and "var.NAME", the expressions that each may stand for.
	values map[string][]value
	calls  map[string]hcl.Attributes
}

// value is an expression, and the module in which its references count.
type value struct {
	hcl.Expression
	in *module
}

var moduleSchema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
	{Type: "variable", LabelNames: []string{"name"}}, {Type: "module", LabelNames: []string{"name"}}, {Type: "locals"},
}}

func parse(path string) (hcl.Body, error) {
	read := hclparse.NewParser().ParseHCLFile
	if strings.HasSuffix(path, ".json") {
		read = hclparse.NewParser().ParseJSONFile
	}
	file, problems := read(path)
	if problems.HasErrors() {
		return nil, problems
	}
	return file.Body, nil
}

func filesIn(folder string, patterns ...string) (paths []string) {
	entries, _ := os.ReadDir(folder) // the caller tells of a folder without files
	for _, entry := range entries {
		for _, pattern := range patterns {
			if matches, _ := filepath.Match(pattern, entry.Name()); matches {
				paths = append(paths, filepath.Join(folder, entry.Name()))
			}
		}
	}
	return paths
}

func load(folder string) (*module, error) {
	m := &module{types: map[string]cty.Type{}, values: map[string][]value{}, calls: map[string]hcl.Attributes{}}
	paths := filesIn(folder, "[^.]*.tf", "[^.]*.tf.json", "[^.]*.tofu")
	if len(paths) == 0 {
		return nil, fmt.Errorf("there are no Terraform files in %s", folder)
	}
	for _, path := range paths {
		body, err := parse(path)
		if err != nil {
			return nil, err
		}
		content, _, _ := body.PartialContent(moduleSchema) // Terraform itself tells of a malformed block
		for _, block := range content.Blocks {
			m.declare(block)
		}
	}
	return m, nil
}

func (m *module) declare(block *hcl.Block) {
	attributes, _ := block.Body.JustAttributes() // it objects to nested blocks, and returns the attributes all the same
	switch block.Type {
	case "module":
		if m.calls[block.Labels[0]] == nil {
			m.calls[block.Labels[0]] = hcl.Attributes{}
		}
		maps.Copy(m.calls[block.Labels[0]], attributes)
	case "locals":
		for name, attribute := range attributes {
			m.give("local."+name, attribute.Expr, m)
		}
	case "variable":
		name := block.Labels[0]
		m.types[name] = cty.DynamicPseudoType
		if declared := attributes["type"]; declared != nil {
			m.types[name], _, _ = typeexpr.TypeConstraintWithDefaults(declared.Expr)
		}
		if given := attributes["default"]; given != nil {
			m.give("var."+name, given.Expr, m)
		}
	}
}

func (m *module) give(name string, expression hcl.Expression, in *module) {
	m.values[name] = append(m.values[name], value{expression, in})
}

// installedModules has the folders of the modules that `terraform init` has downloaded, by their path of calls.
func installedModules(root string) (map[string]string, error) {
	var manifest struct{ Modules []struct{ Key, Dir string } }
	text, err := os.ReadFile(filepath.Join(root, ".terraform/modules/modules.json"))
	if err == nil {
		err = json.Unmarshal(text, &manifest)
	} else if errors.Is(err, os.ErrNotExist) {
		err = nil
	}
	folders := map[string]string{}
	for _, installed := range manifest.Modules {
		folders[installed.Key] = filepath.Join(root, installed.Dir)
	}
	return folders, err
}

func (m *module) isUntyped(variable string) bool {
	declared, ok := m.types[variable]
	return ok && declared.HasDynamicTypes()
}
