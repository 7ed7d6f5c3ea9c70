package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/url"
	"path/filepath"
	"time"

	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/ops/jobs"
	"pgkeel/agent/internal/ops/replay"
)

func replayWorkload(ctx context.Context, args []string) error {
	switch {
	case len(args) > 0 && args[0] == "capture":
		return capture(ctx, args[1:])
	case len(args) > 0 && args[0] == "run":
		return runCapture(ctx, args[1:])
	}
	log.Print(`Usage:
  pgkeel replay capture [--for 1m] [--to DIR] [--max-mb 1024]   record the primary's statements
  pgkeel replay run --from DIR [--speed 1]                      run another cluster's capture on this one`)
	if len(args) > 0 && (args[0] == "-h" || args[0] == "--help") {
		return nil
	}
	return exitError(exitUsage)
}

func capture(ctx context.Context, args []string) error {
	var period time.Duration
	var megabytes int64
	var dir string
	err := parse(args, 0, func(f *flag.FlagSet) {
		f.DurationVar(&period, "for", time.Minute, "how long to capture")
		f.StringVar(&dir, "to", filepath.Join(paths.Captures, time.Now().UTC().Format("20060102T150405Z")), "a new directory on the primary")
		f.Int64Var(&megabytes, "max-mb", 1024, "end the capture at this size")
	})
	switch {
	case err != nil:
		return err
	case period <= 0 || megabytes <= 0:
		return errors.New("--for and --max-mb must be above zero")
	case !filepath.IsAbs(dir):
		return fmt.Errorf("--to names a directory on the primary, so it needs a full path, not %q", dir)
	}
	config, err := jobs.Become()
	if err != nil {
		return err
	}
	primary, err := writablePrimary(ctx)
	if err != nil {
		return err
	} else if primary != config.Self {
		return handTo(ctx, primary)
	}

	const most = 1 << 40 // so that the bytes do not overflow
	manifest, err := replay.Record(ctx, config, replay.Recording{
		Dir: filepath.Clean(dir), MaxSize: min(megabytes, most) * replay.Megabyte,
		Begin: func(ctx context.Context) (io.ReadCloser, error) {
			return open(ctx, http.MethodPost, "capture?for="+url.QueryEscape(period.String()))
		},
	})
	if err != nil {
		return err
	}
	fmt.Printf("%s:%s holds %s\n", config.Self, dir, manifest)
	if manifest.EndedEarly != "" {
		return fmt.Errorf("the capture ended early: %s. It is whole up to there, and can be replayed", manifest.EndedEarly)
	}
	return nil
}

func runCapture(ctx context.Context, args []string) error {
	const slowest, fastest = 0.001, 1e6
	var dir string
	var speed float64
	err := parse(args, 0, func(f *flag.FlagSet) {
		f.StringVar(&dir, "from", "", "the directory of a capture, on this node")
		f.Float64Var(&speed, "speed", 1, "2 is twice as fast as it was captured")
	})
	switch possible := speed >= slowest && speed <= fastest; {
	case err != nil:
		return err
	case dir == "":
		return errors.New("--from must name the directory of a capture")
	case !possible:
		return fmt.Errorf("--speed must be from %g to %.0f, not %g", slowest, fastest, speed)
	}
	// Still as root, since the copy may belong to anyone.
	captured, err := replay.Open(dir)
	if err != nil {
		return err
	}
	defer captured.Close()
	config, err := jobs.Become()
	if err != nil {
		return err
	}
	if err := captured.Check(config); err != nil {
		return err
	}
	release, err := jobs.Lock("replay")
	if err != nil {
		return errors.New("a replay is already running on this node")
	}
	defer release()
	primary, err := writablePrimary(ctx)
	if err != nil {
		return err
	}
	if err = captured.Replay(ctx, config, primary, speed); err != nil && ctx.Err() != nil {
		return errors.New("the replay was interrupted")
	}
	return err
}

func writablePrimary(ctx context.Context) (string, error) {
	report, err := getStatus(ctx)
	if err == nil && !report.Writable {
		err = errors.New("the cluster takes no writes; see `pgkeel status`")
	}
	return report.Primary, err
}
