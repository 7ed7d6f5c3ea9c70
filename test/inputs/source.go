package main

import (
	"os"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
)

// source is a parsed file. Its text is kept, because expressions are copied and never evaluated.
type source struct {
	path string
	text string
	body *hclsyntax.Body
}

func read(path string) (source, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return source{}, err
	}
	file, problems := hclsyntax.ParseConfig(text, path, hcl.InitialPos)
	if problems.HasErrors() {
		return source{}, problems
	}
	return source{path, string(text), file.Body.(*hclsyntax.Body)}, nil
}

func (s source) at(r hcl.Range) string {
	return s.text[r.Start.Byte:r.End.Byte]
}

func format(text string) string {
	return string(hclwrite.Format([]byte(text)))
}
