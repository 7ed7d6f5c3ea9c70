// Package datadir fills a stopped server's data directory: from nothing, a backup, the primary, or clean pages.
package datadir

import (
	"context"
	"errors"
	"log"
	"sync/atomic"

	"pgkeel/agent/internal/model/action"
	"pgkeel/agent/internal/model/record"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/ops/backup"
	"pgkeel/agent/internal/ops/provision"
	"pgkeel/agent/internal/ops/repair"
	"pgkeel/agent/internal/ops/verify"
	"pgkeel/agent/internal/service/postgres"
	"pgkeel/agent/internal/service/repmgr"
)

// Directory is the node's.
type Directory struct {
	config   spec.Config
	server   *postgres.Server
	progress atomic.Pointer[string]
}

// New returns that server's directory.
func New(c spec.Config, server *postgres.Server) *Directory {
	return &Directory{config: c, server: server}
}

// Initialize is the one place that reads restore_from, so no later change of that touches the data.
func (d *Directory) Initialize(ctx context.Context) error {
	switch {
	case d.config.IsWitness():
		return d.server.Initialize(ctx, append(provision.Foundation(d.config), record.Schema))
	case d.config.RestoreFrom == nil:
		return d.server.Initialize(ctx, provision.Foundation(d.config))
	}
	defer d.progress.Store(nil)
	return postgres.Create(func(dir string) error {
		return backup.Restore(ctx, d.config, dir, func(sentence string) {
			log.Print(sentence)
			d.progress.Store(&sentence)
		})
	})
}

// Progress says how far a restore has come. It is empty at any other time.
func (d *Directory) Progress() string {
	if sentence := d.progress.Load(); sentence != nil {
		return *sentence
	}
	return ""
}

// Reinitialize replaces the witness's damaged database with a blank one.
func (d *Directory) Reinitialize(ctx context.Context) error {
	if err := repair.SetAside(action.Reinitialize); err != nil {
		return err
	}
	return d.server.Replace(ctx, d.Initialize)
}

// Clone lets the old data go only once the new has passed its checksums.
func (d *Directory) Clone(ctx context.Context, primary, _ string) error {
	if err := errors.Join(repair.Withdraw(action.RepairPages), repair.SetAside(action.Clone), repmgr.AwaitPrimary(ctx, d.config, primary)); err != nil {
		return err
	}
	return d.server.Replace(ctx, func(ctx context.Context) error {
		if err := repmgr.Clone(ctx, d.config, primary); err != nil {
			return err
		}
		return verify.Clone(ctx, d.config, primary)
	})
}

// Rewind leaves the data intact if it succeeds, and if it fails before it begins: the next try then need not be a clone.
func (d *Directory) Rewind(ctx context.Context, primary string) (intact bool, err error) {
	// Patches are for the history that the data had when they were fetched.
	if err := errors.Join(repair.Withdraw(action.RepairPages), repmgr.AwaitPrimary(ctx, d.config, primary)); err != nil {
		return true, err
	}
	err = d.server.Rewind(ctx, func(ctx context.Context) error { return repmgr.Rejoin(ctx, d.config, primary) })
	return err == nil, err
}

// RepairPages puts the clean pages in that `pgkeel repair` has fetched.
func (*Directory) RepairPages() error { return repair.ApplyPatches() }

// OrderedRepair returns what `pgkeel repair` has asked for, until that is done.
func (*Directory) OrderedRepair() action.Name { return repair.Ordered() }
