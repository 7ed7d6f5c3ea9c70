package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"pgkeel/agent/internal/daemon"
	"pgkeel/agent/internal/host/conf"
	"pgkeel/agent/internal/host/specfile"
	"pgkeel/agent/internal/service/haproxy"
	"pgkeel/agent/internal/service/keepalived"
)

func runAgent(ctx context.Context, args []string) error {
	if err := parse(args, 0, nil); err != nil {
		return err
	}
	config, err := specfile.Load()
	if err != nil {
		return errors.Join(err, daemon.RestoreConfiguration(ctx))
	}
	// The agent only waits and asks. With more threads, each of its wake-ups sets others spinning.
	runtime.GOMAXPROCS(1)
	return daemon.Run(ctx, config)
}

func haproxyConfig(_ context.Context, args []string) error {
	if err := parse(args, 0, nil); err != nil {
		return err
	}
	config, err := specfile.Load()
	if err == nil {
		fmt.Print(haproxy.Config(config))
	}
	return err
}

func keepalivedConfig(_ context.Context, args []string) error {
	if err := parse(args, 1, nil); err != nil {
		return err
	}
	config, err := specfile.Load()
	if err != nil {
		return err
	}
	text, err := keepalived.Config(config)
	if err != nil {
		return err
	}
	_, err = conf.Files{args[0]: text}.Write()
	return err
}
