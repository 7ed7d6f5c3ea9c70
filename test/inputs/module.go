package main

import (
	"path/filepath"
)

// module is what is written by hand in a folder.
type module struct {
	dir       string
	variables []variable
	calls     map[string]call
}

// load passes over the generated file, whose state must not affect what replaces it.
func load(dir, generated string) (module, error) {
	m := module{dir: dir, calls: map[string]call{}}
	paths, err := filepath.Glob(filepath.Join(dir, "*.tf"))
	if err != nil {
		return m, err
	}
	for _, path := range paths {
		if filepath.Base(path) == generated {
			continue
		}
		file, err := read(path)
		if err != nil {
			return m, err
		}
		for _, block := range file.body.Blocks {
			if len(block.Labels) != 1 {
				continue
			}
			switch block.Type {
			case "module":
				m.calls[block.Labels[0]] = call{file, block}
			case "variable":
				v := variable{name: block.Labels[0]}
				if err := v.apply(file, block); err != nil {
					return m, err
				}
				m.variables = append(m.variables, v)
			}
		}
	}
	return m, nil
}
