package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/gohcl"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

// variable is a variable block. The fields from typ on hold HCL, and are empty where the block is silent.
type variable struct {
	name        string
	description string

	typ         string
	bareType    string // typ without the defaults of optional attributes
	fallback    string // the default
	nullable    string
	sensitive   string
	ephemeral   string
	validations []string
}

// apply lays a block over v. It refuses what it does not know, which a copy would otherwise lose.
func (v *variable) apply(file source, block *hclsyntax.Block) error {
	var given struct {
		Description *string `hcl:"description"`
		Note        *string `hcl:"note"`
		Required    bool    `hcl:"required,optional"`

		Type        *hcl.Attribute `hcl:"type"`
		Default     *hcl.Attribute `hcl:"default"`
		Nullable    *hcl.Attribute `hcl:"nullable"`
		Sensitive   *hcl.Attribute `hcl:"sensitive"`
		Ephemeral   *hcl.Attribute `hcl:"ephemeral"`
		Validations []struct {
			Body hcl.Body `hcl:",remain"`
		} `hcl:"validation,block"`
	}
	if problems := gohcl.DecodeBody(block.Body, nil, &given); problems.HasErrors() {
		return problems
	}
	if given.Description != nil {
		v.description = *given.Description
	}
	if given.Note != nil {
		v.description += " " + *given.Note
	}
	if given.Required {
		v.fallback = ""
	}
	for field, attribute := range map[*string]*hcl.Attribute{
		&v.typ: given.Type, &v.fallback: given.Default, &v.nullable: given.Nullable, &v.sensitive: given.Sensitive, &v.ephemeral: given.Ephemeral,
	} {
		if attribute != nil {
			*field = file.at(attribute.Expr.Range())
		}
	}
	if typ := block.Body.Attributes["type"]; typ != nil {
		v.bareType = withoutDefaults(file, typ.Expr)
	}
	for _, validation := range block.Body.Blocks {
		v.validations = append(v.validations, file.at(validation.Range()))
	}
	return nil
}

func withoutDefaults(file source, typ hclsyntax.Expression) string {
	var cuts [][2]int
	_ = hclsyntax.VisitAll(typ, func(node hclsyntax.Node) hcl.Diagnostics {
		if call, ok := node.(*hclsyntax.FunctionCallExpr); ok && call.Name == "optional" && len(call.Args) == 2 {
			cuts = append(cuts, [2]int{call.Args[0].Range().End.Byte, call.CloseParenRange.Start.Byte})
		}
		return nil
	})
	slices.SortFunc(cuts, func(a, b [2]int) int { return cmp.Compare(a[0], b[0]) })

	var text strings.Builder
	from := typ.Range().Start.Byte
	for _, cut := range cuts {
		text.WriteString(file.text[from:cut[0]])
		from = cut[1]
	}
	return text.String() + file.text[from:typ.Range().End.Byte]
}

// forCaller leaves defaults and validations to the module that declares v, so that each has one home.
func (v variable) forCaller() variable {
	c := variable{name: v.name, description: v.description, typ: v.bareType, bareType: v.bareType, sensitive: v.sensitive, ephemeral: v.ephemeral}
	if v.fallback != "" {
		c.fallback = "null"
	}
	return c
}

// losesDefaultToNull is true of a nullable variable: Terraform takes a caller's null as its value.
func (v variable) losesDefaultToNull() bool {
	return v.fallback != "" && v.fallback != "null" && v.nullable != "false"
}

func (v variable) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "variable %q {\n", v.name)
	for _, attribute := range [][2]string{
		{"description", string(hclwrite.TokensForValue(cty.StringVal(v.description)).Bytes())},
		{"type", v.typ},
		{"default", v.fallback},
		{"nullable", v.nullable},
		{"sensitive", v.sensitive},
		{"ephemeral", v.ephemeral},
	} {
		if attribute[1] != "" {
			fmt.Fprintf(&text, "%s = %s\n", attribute[0], attribute[1])
		}
	}
	for _, validation := range v.validations {
		fmt.Fprintf(&text, "\n%s\n", validation)
	}
	return text.String() + "}\n"
}

// find returns nil if no variable has that name.
func find(variables []variable, name string) *variable {
	if i := slices.IndexFunc(variables, func(v variable) bool { return v.name == name }); i >= 0 {
		return &variables[i]
	}
	return nil
}
