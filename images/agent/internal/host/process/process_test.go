package process

import (
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestABusyProcessIsNotSuspended(t *testing.T) {
	busy := exec.CommandContext(t.Context(), "sh", "-c", "while :; do :; done")
	require.NoError(t, busy.Start())
	t.Cleanup(func() { _ = busy.Wait() })
	listed := func() bool {
		all, err := Suspended()
		return assert.NoError(t, err) && slices.ContainsFunc(all, func(p Process) bool {
			return p.PID == busy.Process.Pid && p.Parent == os.Getpid() && p.Title == "sh -c while :; do :; done"
		})
	}
	assert.False(t, listed())
	require.NoError(t, busy.Process.Signal(syscall.SIGSTOP))
	require.Eventually(t, listed, time.Minute, 10*time.Millisecond)
}
