package main

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// deepest ends a cycle of modules or of locals, which Terraform refuses anyway.
const deepest = 32

type checker struct {
	installed map[string]string
	findings  []string
}

func check(root string, variableFiles []string) ([]string, error) {
	m, err := load(root)
	if err != nil {
		return nil, err
	}
	var c checker
	if c.installed, err = installedModules(root); err != nil {
		return nil, err
	}
	for _, path := range append(filesIn(root, "terraform.tfvars", "terraform.tfvars.json", "*.auto.tfvars", "*.auto.tfvars.json"), variableFiles...) {
		body, err := parse(path)
		if err != nil {
			return nil, err
		}
		attributes, problems := body.JustAttributes()
		if problems.HasErrors() {
			return nil, problems
		}
		for name, attribute := range attributes {
			if _, declared := m.types[name]; !declared {
				c.report(attribute.NameRange, "the root module", "variable", name, m.types)
			}
			m.give("var."+name, attribute.Expr, m)
		}
	}
	err = c.module(m, root, nil)
	return c.findings, err
}

func (c *checker) module(m *module, folder string, path []string) error {
	for name, wanted := range m.types {
		for _, given := range m.values["var."+name] {
			c.value(given, wanted, name, 0)
		}
	}
	for name, arguments := range m.calls {
		if arguments["source"] == nil || len(path) > deepest {
			continue
		}
		path := append(slices.Clone(path), name)
		source := literal(arguments["source"].Expr)
		calledFolder, installed := c.installed[strings.Join(path, ".")]
		switch {
		case strings.HasPrefix(source, "./") || strings.HasPrefix(source, "../"):
			calledFolder = filepath.Join(folder, source)
		case filepath.IsAbs(source):
			calledFolder = source
		case !installed:
			return fmt.Errorf("module %q is not installed: run terraform init first", strings.Join(path, "."))
		}
		called, err := load(calledFolder)
		if err != nil {
			return err
		}
		for name, argument := range arguments {
			called.give("var."+name, argument.Expr, m)
			_, declared := called.types[name]
			if !declared && !slices.Contains([]string{"source", "version", "providers", "count", "for_each", "depends_on"}, name) {
				c.report(argument.NameRange, "the module", "input", name, called.types)
			}
		}
		if err := c.module(called, calledFolder, path); err != nil {
			return err
		}
	}
	return nil
}

func literal(expression hcl.Expression) string {
	if text, problems := expression.Value(nil); !problems.HasErrors() && text.Type() == cty.String && !text.IsNull() {
		return text.AsString()
	}
	return ""
}

func (c *checker) value(given value, wanted cty.Type, path string, depth int) {
	if wanted == cty.NilType || wanted.IsPrimitiveType() || wanted == cty.DynamicPseudoType || depth > deepest {
		return
	}
	for _, alternative := range alternatives(given) {
		c.value(alternative, wanted, path, depth+1)
	}
	if loop, ok := given.Expression.(*hclsyntax.ForExpr); ok && wanted.IsCollectionType() && !loop.Group {
		c.value(value{loop.ValExpr, given.in}, wanted.ElementType(), path+"[*]", depth+1)
	}
	if items, problems := hcl.ExprList(given.Expression); !problems.HasErrors() && wanted.IsCollectionType() {
		for index, item := range items {
			c.value(value{item, given.in}, wanted.ElementType(), fmt.Sprintf("%s[%d]", path, index), depth+1)
		}
	}
	pairs, _ := hcl.ExprMap(given.Expression) // none unless it is written as an object
	for _, pair := range pairs {
		key, entry := literal(pair.Key), value{pair.Value, given.in}
		switch {
		case wanted.IsMapType():
			c.value(entry, wanted.ElementType(), fmt.Sprintf("%s[%q]", path, key), depth+1)
		case !wanted.IsObjectType() || key == "":
		case wanted.HasAttribute(key):
			c.value(entry, wanted.AttributeType(key), path+"."+key, depth+1)
		default:
			c.report(pair.Key.Range(), path, "attribute", key, wanted.AttributeTypes())
		}
	}
}

// alternatives are the expressions whose attributes may end up in this one's value.
func alternatives(given value) (found []value) {
	var parts []hclsyntax.Expression
	switch expression := given.Expression.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		// A variable with a type of its own has been checked against that, and may have more than a module takes.
		if last, ok := expression.Traversal[len(expression.Traversal)-1].(hcl.TraverseAttr); ok && len(expression.Traversal) == 2 {
			if kind := expression.Traversal.RootName(); kind == "local" || kind == "var" && given.in.isUntyped(last.Name) {
				return given.in.values[kind+"."+last.Name]
			}
		}
	case *hclsyntax.ParenthesesExpr:
		parts = append(parts, expression.Expression)
	case *hclsyntax.ConditionalExpr:
		parts = append(parts, expression.TrueResult, expression.FalseResult)
	case *hclsyntax.FunctionCallExpr:
		if !expression.ExpandFinal && slices.Contains([]string{"merge", "concat", "coalesce", "try", "sensitive", "tomap", "tolist"}, expression.Name) {
			parts = expression.Args
		}
	}
	for _, part := range parts {
		found = append(found, value{part, given.in})
	}
	return found
}

func (c *checker) report(where hcl.Range, owner, kind, name string, known map[string]cty.Type) {
	names := slices.Sorted(maps.Keys(known))
	advice := "It has " + strings.Join(names, ", ") + "."
	distance := func(other string) int { return levenshtein.Distance(strings.ToLower(name), other, nil) }
	if len(names) > 0 {
		if nearest := slices.MinFunc(names, func(a, b string) int { return distance(a) - distance(b) }); distance(nearest) <= 2 {
			advice = fmt.Sprintf("Did you mean %q?", nearest)
		}
	}
	c.findings = append(c.findings, fmt.Sprintf("%s:%d: %s has no %s %q. %s", where.Filename, where.Start.Line, owner, kind, name, advice))
}
