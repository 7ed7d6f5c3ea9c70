// Command attributes finds the attributes that a variable's type does not have. It evaluates nothing, so it needs no
// provider and no credentials, and prints no value.
package main

import (
	"fmt"
	"os"
	"slices"
)

func main() {
	findings, err := check(os.Args[1], os.Args[2:])
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	slices.Sort(findings)
	for _, finding := range slices.Compact(findings) {
		fmt.Fprintln(os.Stderr, finding)
	}
	if len(findings) > 0 {
		os.Exit(1)
	}
}
