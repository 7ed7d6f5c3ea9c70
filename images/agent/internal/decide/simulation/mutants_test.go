package simulation

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// mutant removes one rule, by replacing a piece of source. In the replacement, MUTANT is true only
// in this mutant's run, so that one build serves them all. ORIGINAL is the piece itself.
type mutant struct {
	name, kind           string
	file, piece, becomes string
}

var mutants = []mutant{
	{
		"start forgets the last synchronous setting", safety, "../start.go",
		`state := v.primaryState()`, `ORIGINAL; if MUTANT { state.Required = nil }`,
	}, {
		"start needs the witness", liveness, "../start.go",
		`case !v.Informed:`, `case !v.Informed || MUTANT && !v.WitnessAnswers:`,
	}, {
		"start admits clients at once", safety, "../primary.go",
		`return v.flushedByAny(set, v.AdmitLSN)`, `return MUTANT || v.flushedByAny(set, v.AdmitLSN)`,
	}, {
		"a restart lifts the fence", safety, "../standby.go",
		`case server.Phase == report.Stopped:`, `ORIGINAL if MUTANT { state.Fence, state.Upstream = 0, rec.Primary };`,
	}, {
		"the fence is lifted without a commit", safety, "../failover.go",
		`return v.backOut("%s is back", rec.Primary)`, `if state := v.State; MUTANT { state.Fence = 0; return store(state, "unfencing") }; ORIGINAL`,
	}, {
		"a member without a complete copy is passed over", safety, "../failover.go",
		`if !rec.Member(v.Name) {`,
		`if MUTANT {
			for name, peer := range v.Peers {
				if !peer.HasCompleteCopy() {
					peer.State, peer.Server = v.State, v.Server
					peer.Server.Flushed = 0
					v.Peers[name] = peer
				}
			}
		}; ORIGINAL`,
	}, {
		"a promotion keeps the other members in the set", safety, "../failover.go",
		`next := rec.Promoting(v.Name, cause)`, `ORIGINAL; if MUTANT { next.Sync = without(rec.Sync, v.Name) }`,
	}, {
		"a read is enough to loosen", safety, "../syncset.go",
		`next.Sync, state.Required = set, required`,
		`ORIGINAL; if MUTANT && v.upToDate() && slices.Equal(set, v.record().Sync) { return store(state, why, args...) }`,
	}, {
		"a timer is enough to loosen", safety, "../syncset.go",
		`next, state := v.record().Next(), v.State`,
		`ORIGINAL; if MUTANT && !v.WitnessAnswers { state.Required = required; return store(state, why, args...) }`,
	}, {
		"the set is recorded without a barrier", safety, "../syncset.go",
		`if v.BarrierLSN == 0 {`, `if v.BarrierLSN == 0 && !MUTANT {`,
	}, {
		"a barrier needs no checkpoint", safety, "task_test.go",
		`return s.checkpointerDue == 0`, `ORIGINAL || MUTANT`,
	}, {
		"a barrier spares the senders of dropped standbys", safety, "task_test.go",
		`s.senders = slices.DeleteFunc(s.senders, dropped)`, `if !MUTANT { ORIGINAL }`,
	}, {
		"every seeding has the same id", safety, "witness_test.go",
		`a.seeding = fmt.Sprint("seeding-", a.w.unique())`, `ORIGINAL; if MUTANT { a.seeding = "constant" }`,
	}, {
		"a node believes any incarnation", safety, "../witness.go",
		`candidate.Incarnation == incarnation`, `(ORIGINAL || MUTANT)`,
	},

	{
		"start waits for no silent member", safety, "../start.go",
		`case v.hasTold(name):`, `case v.hasTold(name) || MUTANT && !v.answers(name) && v.upToDate():`,
	},
	disable("start needs nobody to confirm the record", safety, "../start.go", `!v.upToDate()`),
	disable("start ignores damaged WAL", safety, "../start.go", `v.WAL.Damaged`),
	disable("start ignores the position in the record", safety, "../start.go", `begun.Compare(rec.Reached) < 0`),
	disable("start ignores a standby that is ahead", safety, "../start.go", `theirs.Compare(v.goesOnFrom()) > 0`),
	disable("a standby that was not heard may stream", safety, "../start.go", `!v.endsBy(name, v.goesOnFrom())`),
	disable("a node that started as a standby is promoted unchecked", safety, "../primary.go", `v.Server.Standby && !v.State.WasPrimary`),
	disable("a member that has restarted is trusted", safety, "../failover.go", `!member.CaughtUp()`),
	disable("a member that cannot read its WAL is promoted", safety, "../failover.go", `furthest.Server.ReplayBroken`),
	disable("a deposed primary with damaged WAL is rewound", safety, "../standby.go", `v.WAL.Damaged`),
	disable("a standby with damaged WAL is not restarted", liveness, "../standby.go", `server.ReplayBroken && !v.State.Fenced()`),
	disable("a standby that cannot open is not cloned", liveness, "../standby.go", `v.CannotOpen`),
	disable("a primary need not commit", liveness, "../fitness.go", `overdue(w.writableSince, o.Probes.Committed, w.progress)`),
	disable("a server need not take logins", liveness, "../fitness.go", `overdue(w.upSince, o.Probes.LoggedIn)`),
	disable("a primary that cannot commit drops its last standby", liveness, "../syncset.go", `!v.Committing`),
	disable("a query may hold a promotion up", liveness, "../failover.go", `v.Server.ReplayBlocked`),
	disable("a member that does not replay stays", liveness, "../lag.go", `now.Sub(w.standbys[name].couldTakeOver) >= timing.Grace()`),
	disable("false alarms teach nothing", liveness, "../silence.go", `pause >= w.detection`),
	disable("a primary that loses packets stays", liveness, "../watch.go", `v.primaryLosesPackets()`),
	disable("a primary that loses packets drops its last standby", liveness, "../syncset.go", `v.Links[v.Spec.Witness()] >= Shaky`),
	{
		"a copy with lost commits is not kept", safety, "../standby.go",
		`return rec.Primary + " lost WAL`, `if MUTANT { return "" }; ORIGINAL`,
	}, {
		"a report need not repeat the nonce", safety, "../evidence.go",
		`peer.Heard[v.Name] == v.Nonce`, `ORIGINAL || MUTANT`,
	}, {
		"a node in an earlier epoch has a veto", liveness, "../failover.go",
		`v.sameEpoch(peer) && peer.PrimaryLiveness != report.Lost`, `(ORIGINAL || MUTANT && !v.sameEpoch(peer))`,
	}, {
		"a standby that is promoted by hand may acknowledge", safety, "../standby.go",
		`state.Barred = v.barsOnReplicas()`, `ORIGINAL; if MUTANT { state.Required = nil }`,
	}, {
		"a node that has lost its state requires nobody", safety, "dirty_test.go",
		`h.disk.state = report.BlankState()`, `ORIGINAL; if MUTANT { h.disk.state.Required = nil }`,
	},

	disable("a read replica has a veto", liveness, "../failover.go", `v.Spec.IsReplica(name)`),
	disable("a read replica must answer a seeding", liveness, "../witness.go", `v.isReplica()`),
	{
		"a read replica that was not heard may stream", safety, "../start.go",
		`barred[name] = v.goesOnFrom()`, `if !MUTANT || !v.Spec.IsReplica(name) { ORIGINAL }`,
	}, {
		"a promotion lifts the bar on a read replica", safety, "../failover.go",
		`v.barsOnReplicas()`, `ORIGINAL; if MUTANT { state.Barred = nil }`,
	}, {
		"maintenance waits for a read replica", liveness, "../maintenance.go",
		`for _, name := range without(v.Spec.CoreNodes(), v.Name) {`, `if MUTANT && len(v.Peers) < len(v.Spec.Nodes)-1 { return "one is silent" }; ORIGINAL`,
	},
}

// disable makes a condition false.
func disable(name, kind, file, condition string) mutant {
	return mutant{name, kind, file, condition, `(ORIGINAL && !MUTANT)`}
}

// buildMutants compiles this package's tests with all mutants in them. No file of the tree changes.
func buildMutants(t *testing.T) (program string) {
	sources := map[string]string{}
	for _, m := range mutants {
		if sources[m.file] == "" {
			text, err := os.ReadFile(m.file)
			require.NoError(t, err)
			sources[m.file] = string(text)
		}
		require.Equal(t, 1, strings.Count(sources[m.file], m.piece), "mutant %q needs exactly one %q in %s", m.name, m.piece, m.file)
		becomes := strings.NewReplacer("ORIGINAL", m.piece, "MUTANT", fmt.Sprintf("(chosenMutant == %q)", m.name)).Replace(m.becomes)
		sources[m.file] = strings.Replace(sources[m.file], m.piece, becomes, 1)
	}
	const chooser = `; import "os"; var chosenMutant = os.Getenv("MUTANT")`
	sources["../chosen.go"], sources["chosen_test.go"] = "package decide"+chooser, "package simulation"+chooser

	dir, replace := t.TempDir(), map[string]string{}
	for file, text := range sources {
		replace[file] = filepath.Join(dir, filepath.Base(file))
		require.NoError(t, os.WriteFile(replace[file], []byte(text), 0o600))
	}
	overlay, err := json.Marshal(map[string]any{"Replace": replace})
	require.NoError(t, err)
	overlayFile, program := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "mutants")
	require.NoError(t, os.WriteFile(overlayFile, overlay, 0o600))
	output, err := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-overlay", overlayFile, "-o", program).CombinedOutput()
	require.NoError(t, err, "%s", output)
	return program
}

var verdict = regexp.MustCompile(`seed \d+ is \w+: .*`)

// The seeds are those that the real rules pass, so a failure is the mutant's doing.
func TestSimulationFailsWithoutARule(t *testing.T) {
	program := buildMutants(t)
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			t.Parallel()
			run := exec.CommandContext(t.Context(), program, "-test.run=Simulation$", "-only="+m.kind, fmt.Sprint("-seed=", *firstSeed), fmt.Sprint("-seeds=", *seeds))
			run.Env = append(os.Environ(), "MUTANT="+m.name)
			output, err := run.CombinedOutput()
			require.Error(t, err, "the simulation does not miss the rule")
			found := verdict.Find(output)
			require.NotNil(t, found, "%s", output)
			t.Logf("%s", found)
		})
	}
}
