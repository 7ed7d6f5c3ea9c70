package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http"
	"net/url"
	"strings"
	"time"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/host/specfile"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/observe/status"
	"pgkeel/agent/internal/ops/slots"
	"pgkeel/agent/internal/service/postgres"
)

// lastChance is what a transaction gets once the clients are held. The rest of decide.DrainLimit is for ending it.
const lastChance = 2 * time.Second

func switchover(ctx context.Context, args []string) error {
	var target string
	var deadline *time.Duration
	err := parse(args, 0, func(f *flag.FlagSet) {
		f.StringVar(&target, "to", "", "the standby that takes over")
		f.Func("terminate-after", "give open transactions this `duration`, such as 30s, and then terminate their sessions", func(text string) error {
			wait, err := time.ParseDuration(text)
			if err != nil || wait < 0 {
				return errors.New("use a duration such as 0s, 30s or 5m")
			}
			deadline = &wait
			return nil
		})
	})
	if err != nil {
		return err
	}
	if _, err := ask(ctx, http.MethodPost, "switchover/check?to="+url.QueryEscape(target)); err != nil {
		return fmt.Errorf("no switchover: %w", err)
	}
	config, err := specfile.Load()
	if err != nil {
		return err
	}
	before, err := getStatus(ctx)
	if err == nil && deadline != nil {
		before, err = awaitTransactions(ctx, config, before.Primary, *deadline)
	}
	if err != nil {
		return err
	}

	awaitSlots(ctx, config, before, target)
	log.Printf("Checking the standbys, and writing a checkpoint on %s.", before.Primary)
	if _, err := ask(ctx, http.MethodPost, "switchover?to="+url.QueryEscape(target)); err != nil {
		return fmt.Errorf("no switchover: %w", err)
	}
	log.Print("Holding clients in the pooler.")
	held := time.Now()
	// It matters only if the switchover is called off: the last try may meet the shutdown.
	var unended error
	after, err := watchStatus(ctx, 2*decide.SwitchoverLimit, func(report status.Report, err error) bool {
		draining := err == nil && report.SwitchoverTo != "" && report.StateOf(before.Primary) == status.Serving
		if deadline != nil && draining && time.Since(held) > lastChance {
			unended = terminate(ctx, config, before.Primary)
		}
		return err == nil && report.SwitchoverTo == "" && (report.Writable || report.Epoch == before.Epoch)
	})
	switch {
	case err != nil:
		return fmt.Errorf("the switchover goes on without this command; see `pgkeel status`: %w", err)
	case after.Epoch == before.Epoch:
		return errors.Join(fmt.Errorf("the switchover was called off, and %s is still the primary: %s%s",
			after.Primary, after.Abandoned, inTheWay(ctx, config, after.Primary)), unended)
	case target != "" && after.Primary != target:
		return fmt.Errorf("%s failed meanwhile, and %s took over instead of %s", before.Primary, after.Primary, target)
	}
	fmt.Printf("%s is the primary. %s rejoins as a standby.\n", after.Primary, before.Primary)
	return nil
}

// awaitTransactions gives those that are open now their time, and holds no client meanwhile.
func awaitTransactions(ctx context.Context, c spec.Config, primary string, limit time.Duration) (status.Report, error) {
	for began, told := time.Now(), false; time.Since(began) < limit; time.Sleep(500 * time.Millisecond) {
		open, err := postgres.PooledTransactions(ctx, c, primary, time.Since(began))
		if err != nil {
			return status.Report{}, fmt.Errorf("no switchover: looking for transactions on %s: %w", primary, err)
		} else if len(open) == 0 {
			break
		}
		if !told {
			told = true
			log.Printf("Waiting up to %s for these transactions on %s:%s", limit, primary, bullets(open))
		}
	}
	return getStatus(ctx)
}

// awaitSlots gives the standbys time to copy a slot that is new. One that stays uncopied must not keep a primary in place.
func awaitSlots(ctx context.Context, c spec.Config, before status.Report, target string) {
	deadline := time.Now().Add(slots.Patience)
	for _, standby := range before.Sync {
		for target == "" || target == standby {
			names, err := slots.Uncopied(ctx, c, before.Primary, standby)
			if err != nil || len(names) == 0 { // the switchover's own checks tell of a node that does not answer
				break
			}
			if time.Now().After(deadline) {
				log.Printf("Warning: %s has no copy of the replication slots %q, which are lost if it takes over.", standby, names)
				break
			}
			time.Sleep(250 * time.Millisecond)
		}
	}
}

func terminate(ctx context.Context, c spec.Config, primary string) error {
	ended, err := postgres.TerminatePooledTransactions(ctx, c, primary)
	if len(ended) > 0 {
		log.Printf("Terminating on %s:%s", primary, bullets(ended))
	}
	return err
}

// inTheWay leaves out what the clients have begun since they were let go.
func inTheWay(ctx context.Context, c spec.Config, primary string) string {
	open, err := postgres.PooledTransactions(ctx, c, primary, lastChance)
	if err != nil || len(open) == 0 {
		return ""
	}
	return fmt.Sprintf(". These transactions are open on it:%s\nLet them finish, or add --terminate-after 30s", bullets(open))
}

func bullets(transactions []postgres.Transaction) string {
	var text strings.Builder
	for _, transaction := range transactions {
		fmt.Fprintf(&text, "\n  - %s", transaction)
	}
	return text.String()
}
