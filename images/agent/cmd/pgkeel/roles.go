package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"pgkeel/agent/internal/host/specfile"
	"pgkeel/agent/internal/observe/status"
)

func pause(ctx context.Context, args []string) error {
	if err := parse(args, 0, nil); err != nil {
		return err
	}
	if _, err := ask(ctx, http.MethodPost, "pause"); err != nil {
		return err
	}
	fmt.Println("Failover is paused until `pgkeel resume`.")
	return nil
}

func resume(ctx context.Context, args []string) error {
	if err := parse(args, 0, nil); err != nil {
		return err
	}
	report, err := ask(ctx, http.MethodPost, "resume")
	if err != nil {
		return err
	}
	if report.Paused {
		return errors.New("repmgr still holds failover: run `repmgr service unpause` as postgres")
	}
	fmt.Println("Failover is automatic again.")
	return nil
}

func promote(ctx context.Context, args []string) error {
	var force, yes bool
	err := parse(args, 0, func(f *flag.FlagSet) {
		f.BoolVar(&force, "force", false, "accept that acknowledged commits may be lost")
		f.BoolVar(&yes, "yes", false, "do not ask for confirmation")
	})
	if err != nil {
		return err
	}
	if !force {
		return errors.New("a safe promotion is automatic, or `pgkeel switchover`; to accept a loss, add --force")
	}
	config, err := specfile.Load()
	if err != nil {
		return err
	}
	report, err := ask(ctx, http.MethodPost, "force/check")
	if err != nil {
		return err
	}

	fmt.Printf("This makes %s the primary.\n\n  - %s\n\n", config.Self, strings.Join(report.ForceRisks, "\n  - "))
	if !yes {
		fmt.Printf("Type the cluster's name, %s, to go on: ", config.Name)
		if answer := readLine(ctx); answer != config.Name {
			return errors.New("not confirmed; nothing was changed")
		}
	}
	if _, err := ask(ctx, http.MethodPost, "force"); err != nil {
		return err
	}
	if _, err := awaitPrimary(ctx, config.Self); err != nil {
		return fmt.Errorf("the promotion is recorded, but not done; see `pgkeel status`: %w", err)
	}
	fmt.Printf("%s is the primary.\n", config.Self)
	return nil
}

func readLine(ctx context.Context) string {
	line := make(chan string, 1)
	go func() {
		text, _ := bufio.NewReader(os.Stdin).ReadString('\n') // no answer is a refusal
		line <- strings.TrimSpace(text)
	}()
	select {
	case text := <-line:
		return text
	case <-ctx.Done():
		return ""
	}
}

func awaitPrimary(ctx context.Context, name string) (status.Report, error) {
	return watchStatus(ctx, time.Minute, func(report status.Report, _ error) bool { return report.StateOf(name) == status.Serving })
}
