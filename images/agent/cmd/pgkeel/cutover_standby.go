package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"strings"
	"time"

	"pgkeel/agent/internal/decide/follow"
	"pgkeel/agent/internal/host/pace"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/observe/status"
	"pgkeel/agent/internal/ops/backup"
)

// cutoverStandby ends a standby cluster's following. Once a node has voted, the agents finish that without this command.
func cutoverStandby(ctx context.Context, c spec.Config, check, force bool) error {
	// The agent restarts at the end of a cutover.
	var answered error
	cluster, err := watchStatus(ctx, 2*c.Timing().DeadConnection(), func(_ status.Report, err error) bool { answered = err; return err == nil })
	switch {
	case err != nil:
		return errors.Join(answered, ctx.Err())
	case cluster.Following == nil && !c.Follows():
		return errors.New("there is nothing to cut over: this cluster neither imports nor follows another")
	case cluster.Following == nil && check:
		fmt.Println("The cutover has been made.")
		return nil
	case cluster.Following == nil:
		return awaitCutover(ctx, c, "")
	}

	view, err := followingView(ctx, c)
	if err != nil {
		return err
	}
	if primary := view.Vote(); primary != "" {
		if fmt.Printf("A cutover to %s is under way.\n", primary); check {
			return nil
		}
		return awaitCutover(ctx, c, "")
	}
	plan, err := planCutover(ctx, c, view, check)
	if err != nil {
		return err
	}
	fmt.Println(plan.Loss)
	for _, warning := range append(cluster.Faults, cluster.Warnings...) {
		log.Print("Warning: ", warning)
	}
	for _, name := range c.DataNodes() {
		if cluster.StateOf(name) == status.Unreachable {
			log.Printf("Warning: %s does not answer. Until it is back, or replaced, there is no automatic failover, and a primary that restarts may wait for it.", name)
		}
	}
	objections := strings.Join(plan.Objections, "\n  - ")
	switch {
	case objections != "" && !force:
		log.Printf("The cutover is refused, and nothing has changed:\n  - %s\nWith --force it goes ahead. Keep every client away from the source then.", objections)
		return exitError(1)
	case objections != "":
		log.Printf("--force overrules this:\n  - %s", objections)
	}
	if check {
		fmt.Printf("A cutover would make %s the primary.\n", plan.Primary)
		return nil
	}
	fmt.Printf("Making %s the primary.\n", plan.Primary)
	return awaitCutover(ctx, c, plan.Primary)
}

func followingView(ctx context.Context, c spec.Config) (follow.View, error) {
	view := follow.View{Spec: c.Spec, Name: c.Self}
	answer, err := open(ctx, http.MethodGet, "following")
	if err != nil {
		return view, err
	}
	defer answer.Close()
	err = json.NewDecoder(answer).Decode(&view.Statuses)
	return view, err
}

// planCutover reads the repository itself, since what the nodes know of it is seconds old, and waits until one has replayed that much.
func planCutover(ctx context.Context, c spec.Config, view follow.View, check bool) (follow.Cutover, error) {
	if _, err := view.Nominee(); err != nil {
		return follow.Cutover{}, err
	}
	source, surveyed := surveySource(ctx, c, view.Stanza()), time.Now()
	told := surveyed
	for now := range pace.Every(ctx, 250*time.Millisecond) {
		view, err := followingView(ctx, c)
		if err != nil {
			return follow.Cutover{}, err
		}
		primary, err := view.Nominee()
		if err != nil {
			return follow.Cutover{}, err
		}
		const checkPatience = 30 * time.Second
		node := view.Statuses[primary]
		if source.Error != "" || follow.Settled(node, source) || check && now.Sub(surveyed) > checkPatience {
			// The source is judged as it was seen, however long the replay has taken.
			source.Archived = source.Archived.Add(now.Sub(surveyed))
			return view.Judge(primary, source, now), nil
		}
		if now.Sub(told) > 10*time.Second {
			told = now
			log.Printf("%s has %s of WAL left to replay.", primary, report.Size(node.Server.Replayed.Behind(source.End())))
		}
	}
	return follow.Cutover{}, ctx.Err()
}

func surveySource(ctx context.Context, c spec.Config, stanza string) report.Source {
	if !c.Follows() {
		return report.Source{Error: "restore_from.follow is no longer set"}
	}
	// A region that is gone does not refuse, and the operator is in a hurry.
	const timeout = 30 * time.Second
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	surveyor := backup.NewSurveyor(c)
	source, err := surveyor.Survey(ctx, stanza)
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("its repository has not answered within %s", timeout)
	}
	if err != nil {
		source.Error = strings.Join(strings.Fields(err.Error()), " ")
	}
	return source
}

// awaitCutover nominates that node, if one is given, until it has voted for itself.
func awaitCutover(ctx context.Context, c spec.Config, nominee string) error {
	began, told := time.Now(), ""
	cluster, err := watchStatus(ctx, 10*time.Minute, func(cluster status.Report, err error) bool {
		if err == nil && cluster.Following == nil {
			if waits := strings.Join(cluster.Obstacles, " "); waits != told && waits != "" && !cluster.Writable && time.Since(began) > 2*c.Timing().Grace() {
				told = waits
				log.Print("The cutover is made, and writes wait: ", waits)
			}
			return cluster.Writable
		}
		view, err := followingView(ctx, c)
		switch primary := view.Vote(); {
		case err != nil:
		case primary != "":
			if why := view.Statuses[primary].Why; why != told && why != "" {
				told = why
				log.Printf("%s: %s", primary, why)
			}
			nominee = ""
		case nominee != "" && time.Since(began) < c.Timing().Grace():
			_, _ = ask(ctx, http.MethodPost, "cutover/standby?to="+nominee) // the vote shows whether it has worked
		case nominee != "":
			return time.Since(began) > 4*c.Timing().Grace()
		}
		return false
	})
	switch {
	case err != nil:
		return fmt.Errorf("the cutover goes on by itself; run this again to wait for it (%w):\n  - %s", err, strings.Join(cluster.Problems, "\n  - "))
	case !cluster.Writable:
		return fmt.Errorf("%s has not taken the cutover up: see `pgkeel status`, and run this again", nominee)
	}
	fmt.Printf("%s is the primary, and takes writes. This cluster follows nothing any more: remove follow from restore_from when you like.\n", cluster.Primary)
	if !c.Backup.Enabled {
		log.Print("Warning: backups are off. Apply with backup.enabled = true.")
	}
	return nil
}
