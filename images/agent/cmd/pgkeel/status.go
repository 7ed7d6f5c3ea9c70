package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"

	"pgkeel/agent/internal/observe/status"
)

func showStatus(ctx context.Context, args []string) error {
	var asJSON bool
	if err := parse(args, 0, func(f *flag.FlagSet) { f.BoolVar(&asJSON, "json", false, "print JSON") }); err != nil {
		return err
	}
	report, err := getStatus(ctx)
	if err != nil {
		log.Print("pgkeel: ", err)
		return exitError(status.ExitUnknown)
	}
	if asJSON {
		encoder := json.NewEncoder(os.Stdout)
		encoder.SetIndent("", "  ")
		if err := encoder.Encode(report.Status); err != nil {
			return err
		}
	} else {
		fmt.Print(report.Table())
	}
	return exitError(report.ExitCode())
}
