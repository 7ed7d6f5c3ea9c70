package main

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/gohcl"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

const rulesPath = "modules/shared-inputs.hcl"

// rule is a callers block: how the copies in some folders differ from the inputs of the module that they call.
type rule struct {
	file  source
	block *hclsyntax.Block
	dirs  []string
	omit  []string
}

func parseRules(file source) ([]rule, error) {
	var given struct {
		Callers []struct {
			Pattern   string   `hcl:"pattern,label"`
			Omit      []string `hcl:"omit,optional"`
			Variables []struct {
				Name string   `hcl:"name,label"`
				Body hcl.Body `hcl:",remain"`
			} `hcl:"variable,block"`
		} `hcl:"callers,block"`
	}
	if problems := gohcl.DecodeBody(file.body, nil, &given); problems.HasErrors() {
		return nil, problems
	}
	var rules []rule
	for i, callers := range given.Callers {
		block := file.body.Blocks[i]
		dirs, err := filepath.Glob(callers.Pattern)
		if err != nil || len(dirs) == 0 {
			return nil, fmt.Errorf("%s: no folder matches %q", block.DefRange(), callers.Pattern)
		}
		rules = append(rules, rule{file, block, dirs, callers.Omit})
	}
	return rules, nil
}

func (r rule) apply(copies []variable) ([]variable, error) {
	for _, name := range r.omit {
		if find(copies, name) == nil {
			return nil, fmt.Errorf("%s: there is no input %q to omit", r.block.DefRange(), name)
		}
		copies = slices.DeleteFunc(copies, func(v variable) bool { return v.name == name })
	}
	for _, block := range r.block.Body.Blocks {
		name, typed := block.Labels[0], block.Body.Attributes["type"] != nil
		switch known := find(copies, name) != nil; {
		case known && typed:
			// Terraform drops an attribute that a caller's type lacks, and says nothing.
			return nil, fmt.Errorf("%s: %q already has a type, which a copy cannot change", block.DefRange(), name)
		case !known && !typed:
			return nil, fmt.Errorf("%s: there is no input %q: correct the name, or give a new input a type", block.DefRange(), name)
		case !known:
			copies = append(copies, variable{name: name})
		}
		if err := find(copies, name).apply(r.file, block); err != nil {
			return nil, err
		}
	}
	return copies, nil
}
