// Package datadir fills a stopped server's data directory: from nothing, a backup, the primary, or clean pages.
package datadir

import (
	"context"
	"log"
	"sync/atomic"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/model/action"
	"pgkeel/agent/internal/model/record"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/ops/backup"
	"pgkeel/agent/internal/ops/provision"
	"pgkeel/agent/internal/ops/repair"
	"pgkeel/agent/internal/service/postgres"
)

// Directory is the node's.
type Directory struct {
	config   spec.Config
	server   *postgres.Server
	view     func() decide.View
	progress atomic.Pointer[string]

	// The rest belongs to the one task that runs at a time.
	pursuit pursuit
	// onlyOutdated is set once it is known that nothing in the data is worth a look after a clone.
	onlyOutdated bool
}

// New returns that server's directory. view returns what the agent's loop has last seen.
func New(c spec.Config, server *postgres.Server, view func() decide.View) *Directory {
	return &Directory{config: c, server: server, view: view}
}

// Initialize is the one place where a cluster with a record reads restore_from, so no later change of that touches the data.
func (d *Directory) Initialize(ctx context.Context) error {
	switch {
	case d.config.IsWitness():
		return d.server.Initialize(ctx, append(provision.Foundation(d.config), record.Schema))
	case d.config.RestoreFrom == nil:
		return d.server.Initialize(ctx, provision.Foundation(d.config))
	}
	defer d.progress.Store(nil)
	return postgres.Create(func(dir string) error { return backup.Restore(ctx, d.config, dir, d.tell) })
}

func (d *Directory) tell(sentence string) {
	log.Print(sentence)
	d.progress.Store(&sentence)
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
	if err := dataDisk.setAside(damaged, "it could not be used, and a blank database replaces it", nil); err != nil {
		return err
	}
	return d.Initialize(ctx)
}

// RepairPages puts the clean pages in that `pgkeel repair` has fetched.
func (*Directory) RepairPages() error { return repair.ApplyPatches() }

// OrderedRepair returns what `pgkeel repair` has asked for, until that is done.
func (*Directory) OrderedRepair() action.Name { return repair.Ordered() }
