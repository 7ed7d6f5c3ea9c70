package backup

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"

	"pgkeel/agent/internal/host/program"
)

// pgBackRest talks only to its own version, and during a roll the nodes have two. So a node that meets
// another version copies its own program there, and uses that from then on.

// lentDir is where other nodes keep this node's pgBackRest. It goes with their machines.
var lentDir = sync.OnceValue(func() string {
	own, _ := os.ReadFile(pgbackrest) // without it nothing runs
	return "/var/lib/postgresql/pgbackrest-" + fingerprint(own)
})

// remoteCommand is for the other node's shell.
func remoteCommand() string { return "PATH=" + lentDir() + ":/usr/bin pgbackrest" }

// inAnyVersion tries again if the other end turns out to be another version. `info` tells that in its output.
func (r Repository) inAnyVersion(ctx context.Context, try func() (string, error)) (string, error) {
	output, err := try()
	if !strings.Contains(fmt.Sprint(output, err), "for greeting key 'version'") {
		return output, err
	}
	node := r.config.Witness()
	if r.config.IsWitness() {
		node = r.primary
	}
	own, err := os.ReadFile(pgbackrest)
	if err == nil {
		_, err = program.Feed(ctx, string(own), ssh, "--", node,
			fmt.Sprintf(`mkdir -p %s && cd %[1]s && cat >new.$$ && test "$(wc -c <new.$$)" = %d && chmod +x new.$$ && sync new.$$ && mv new.$$ pgbackrest`, lentDir(), len(own)))
	}
	if err != nil {
		return "", fmt.Errorf("%s has another version of pgBackRest, and did not take a copy of this node's: %w", node, err)
	}
	return try()
}
