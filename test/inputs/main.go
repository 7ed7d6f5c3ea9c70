// Command inputs copies each module's inputs into its callers, since HCL cannot import a variable.
// modules/shared-inputs.hcl says how the copies differ.
package main

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
)

func main() {
	root := flag.String("root", "..", "the repository")
	check := flag.Bool("check", false, "write nothing, and fail if a file is out of date")
	flag.Parse()

	err := os.Chdir(*root)
	if err == nil {
		err = run(*check)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(check bool) error {
	files, err := generate()
	if err != nil {
		return err
	}
	var problems []error
	for _, path := range slices.Sorted(maps.Keys(files)) {
		if current, err := os.ReadFile(path); err == nil && string(current) == files[path] {
			continue
		}
		if check {
			problems = append(problems, fmt.Errorf("%s is out of date: run `make reference`", path))
		} else {
			problems = append(problems, os.WriteFile(path, []byte(files[path]), 0o644))
		}
	}
	return errors.Join(problems...)
}
