package report

import (
	"pgkeel/agent/internal/model/action"
	"pgkeel/agent/internal/model/alert"
)

// NodeStatus is an agent's report, with what operators want to know besides.
type NodeStatus struct {
	Report
	BackupStatus
	Busy action.Name `json:"busy,omitempty"`
	// Progress says how far a restore has come.
	Progress string `json:"progress,omitempty"`
	// Why and Stuck are those of the agent's latest step.
	Why   string `json:"why,omitempty"`
	Stuck bool   `json:"stuck,omitempty"`
	// Faults are the pieces of work that keep failing, in sentences.
	Faults []string `json:"faults,omitempty"`
	// Warnings do not make the node unhealthy.
	Warnings []string `json:"warnings,omitempty"`
	// Pending are the pieces of work that are not done yet.
	Pending []string `json:"pending,omitempty"`
	// Alerts are those that this node has raised.
	Alerts []alert.Alert `json:"alerts,omitempty"`
	// Pools counts this node's pools that are in use, by the server that they lead to.
	Pools map[string]int `json:"pools,omitempty"`
	// Direct counts the sessions on this node's server that use no pooler.
	Direct int    `json:"direct,omitempty"`
	Slots  []Slot `json:"slots,omitempty"`
	// Imports are reported by the primary.
	Imports []Import `json:"imports,omitempty"`
	// Following is set in a cluster that is or was a standby cluster.
	Following *Following `json:"following,omitempty"`
}

// NodeStatuses are those of the nodes that answer, by name.
type NodeStatuses map[string]NodeStatus
