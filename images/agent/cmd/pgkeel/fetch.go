package main

import (
	"context"
	"errors"
	"log"
	"os"
	"strings"

	"github.com/google/renameio/v2"

	"pgkeel/agent/internal/ha/peer"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/host/specfile"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/ops/fetch"
	"pgkeel/agent/internal/ops/install"
)

func fetchConfiguration(ctx context.Context, args []string) error {
	if err := parse(args, 0, nil); err != nil {
		return err
	}
	if err := lockAndRestore(ctx); err != nil {
		return err
	}
	source, err := readValue(paths.Source)
	if errors.Is(err, os.ErrNotExist) {
		return fetchFromPeers(ctx)
	} else if err != nil {
		return err
	}
	return fetchFromAWS(ctx, source)
}

func lockAndRestore(ctx context.Context) error {
	if err := install.Lock(); err != nil {
		return err
	}
	return install.Restore(ctx, func(c spec.Config) spec.Delivery { return peer.LatestDelivery(ctx, c) })
}

// fetchFromPeers makes up for a push that this node has missed. Its own certificate stays.
func fetchFromPeers(ctx context.Context) error {
	current, err := specfile.Load()
	if err != nil {
		return err
	}
	kept, err := install.Kept()
	if err != nil {
		return err
	}
	latest := peer.LatestDelivery(ctx, current)
	if !latest.Pushed.After(kept.Pushed) {
		return nil
	}
	if latest, err = latest.WithCertificate(current.Secrets.TLS.Certificate, current.Secrets.TLS.Key); err != nil {
		return err
	}
	return accept(ctx, current, kept, latest)
}

// fetchFromAWS notes the version last, so a run that is cut short is repeated in full.
func fetchFromAWS(ctx context.Context, source string) error {
	self, err := readValue(paths.NodeName)
	if err != nil {
		return err
	}
	store, err := fetch.SecretsManager(ctx, source)
	if err != nil {
		return err
	}
	manifest, err := store.Manifest(ctx, source)
	if err != nil {
		return err
	}
	current, unreadable := specfile.Load()
	if installed, err := readValue(paths.Fetched); err == nil && installed == manifest.Version && unreadable == nil {
		return nil
	}

	delivery, err := store.Delivery(ctx, manifest, self)
	if err != nil {
		return err
	}
	// At a first boot there is no configuration to compare with.
	if unreadable == nil {
		err = prepare(ctx, current, delivery.Config, false)
	} else {
		err = install.SetAsideUnlike(delivery.Config, manifest.Spec, delivery.Secrets)
	}
	if err != nil {
		return err
	}
	if err := install.SSH(ctx, manifest.Trust, delivery.HostKey, delivery.PostgresKey); err != nil {
		return err
	}
	if err := install.Configuration(ctx, manifest.Spec, delivery.Secrets); err != nil {
		return err
	}
	log.Printf("%s has the configuration %s.", self, manifest.Version)
	return renameio.WriteFile(paths.Fetched, []byte(manifest.Version+"\n"), 0o644)
}

func readValue(path string) (string, error) {
	content, err := os.ReadFile(path)
	return strings.TrimSpace(string(content)), err
}
