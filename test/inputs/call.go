package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/gohcl"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// call is a module block.
type call struct {
	file  source
	block *hclsyntax.Block
}

// callee returns the folder of the module that is called.
func (c call) callee() (string, error) {
	var given struct {
		Source string   `hcl:"source"`
		Rest   hcl.Body `hcl:",remain"`
	}
	if problems := gohcl.DecodeBody(c.block.Body, nil, &given); problems.HasErrors() {
		return "", problems
	}
	return filepath.Join(filepath.Dir(c.file.path), given.Source), nil
}

// passOn returns the call's file with an argument for each input. A missing one goes below that of the input before it.
func (c call) passOn(inputs []string) (string, error) {
	arguments := c.block.Body.Attributes
	lines := strings.SplitAfter(c.file.text, "\n")
	previous := arguments["source"]
	for _, name := range inputs {
		argument := arguments[name]
		switch {
		case argument == nil:
			lines[previous.SrcRange.End.Line-1] += fmt.Sprintf("%s = var.%[1]s\n", name)
		case usesWhole(argument.Expr, name):
			previous = argument
		default:
			return "", fmt.Errorf("%s: var.%s is declared but not passed on: use it here, or omit it in %s", argument.SrcRange, name, rulesPath)
		}
	}
	return format(strings.Join(lines, "")), nil
}

func usesWhole(expression hcl.Expression, name string) bool {
	return slices.ContainsFunc(expression.Variables(), func(path hcl.Traversal) bool {
		last, ok := path[len(path)-1].(hcl.TraverseAttr)
		return ok && len(path) == 2 && path.RootName() == "var" && last.Name == name
	})
}
