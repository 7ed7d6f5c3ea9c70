package decide

import (
	"slices"

	"pgkeel/agent/internal/model/record"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/model/wal"
)

func testSpec(dataNodes ...string) spec.Spec {
	cluster := spec.Spec{
		Durability: "sync", Failover: spec.Failover{Profile: "default"},
		Nodes: map[string]spec.Node{"witness": {Kind: "witness"}},
	}
	for _, name := range dataNodes {
		cluster.Nodes[name] = spec.Node{Kind: "data"}
	}
	return cluster
}

// scene is a cluster at one instant. It starts out healthy, with pg1 as primary.
type scene struct {
	spec    spec.Spec
	row     record.Record
	reports map[string]*report.Report
	// witnessDown hides the row.
	witnessDown bool
}

func healthy(standbys ...string) *scene {
	rec := record.Record{SystemID: "7", Incarnation: "first", Version: 5, Epoch: 1, Primary: "pg1", Sync: standbys}
	s := &scene{spec: testSpec(append([]string{"pg1"}, standbys...)...), row: rec, reports: map[string]*report.Report{}}
	for _, name := range s.spec.Names() {
		s.reports[name] = &report.Report{
			PrimaryLiveness: report.Alive,
			State:           report.State{Record: rec, Incarnation: rec.Incarnation, Admit: name != "witness"},
			Server:          report.Server{SystemID: "7", Phase: report.Running, Log: wal.Log{Timeline: 1}, Flushed: 1000, Replayed: 1000},
		}
	}
	primary := s.reports["pg1"]
	primary.State.WasPrimary, primary.FitForReads, primary.Server.Senders = true, standbys, map[string]report.Sender{}
	s.require("pg1", standbys...)
	for _, name := range standbys {
		standby := s.reports[name]
		standby.State.Upstream, standby.Server.Upstream, standby.Server.Standby, standby.Server.Streaming = "pg1", "pg1", true, true
		s.require(name, report.Nobody)
		primary.Server.Senders[name] = report.Sender{Streaming: true, Flushed: 1000, Replayed: 1000}
	}
	return s
}

func (s *scene) require(name string, standbys ...string) *scene {
	s.reports[name].State.Required, s.reports[name].Server.Required = standbys, standbys
	return s
}

// edit changes the record everywhere.
func (s *scene) edit(change func(*record.Record)) *scene {
	change(&s.row)
	for _, node := range s.reports {
		node.State.Record = s.row
	}
	return s
}

func (s *scene) lose(name string) *scene {
	delete(s.reports, name)
	s.witnessDown = s.witnessDown || name == "witness"
	if primary := s.reports[s.row.Primary]; primary != nil {
		delete(primary.Server.Senders, name)
		return s
	}
	for _, node := range s.reports {
		node.PrimaryLiveness, node.Server.Streaming = report.Lost, false
	}
	return s
}

func (s *scene) fence(name string, at wal.LSN) *scene {
	node := s.reports[name]
	node.State.Fence, node.State.Upstream = s.row.Version, ""
	node.Server.Upstream, node.Server.Streaming, node.Server.ReplayDone = "", false, true
	node.Server.Flushed, node.Server.Replayed = at, at
	return s
}

func (s *scene) view(name string) View {
	v := View{
		Spec: s.spec, Name: name, Report: *s.reports[name], Peers: map[string]report.Report{},
		WitnessRecord: s.row, WitnessAnswers: !s.witnessDown, Informed: true, Committing: true,
	}
	for peer, node := range s.reports {
		if peer != name {
			v.Peers[peer] = *node
		}
	}
	for _, standby := range without(s.spec.DataNodes(), name) {
		if v.Server.Senders[standby].Streaming {
			v.SyncCandidates = append(v.SyncCandidates, standby)
		} else {
			v.LostStandbys = append(v.LostStandbys, standby)
		}
	}
	slices.Sort(v.SyncCandidates)
	return v
}

func (s *scene) next(name string) Step { return Next(s.view(name)) }
