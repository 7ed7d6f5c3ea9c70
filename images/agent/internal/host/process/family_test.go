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

func start(t *testing.T, script string) {
	t.Helper()
	child := exec.CommandContext(t.Context(), "sh", "-c", script)
	child.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	child.Cancel = func() error { return syscall.Kill(-child.Process.Pid, syscall.SIGKILL) }
	require.NoError(t, child.Start())
	t.Cleanup(func() { _ = child.Wait() })
}

func TestAFamilyThatWaitsDoesNotWork(t *testing.T) {
	start(t, "sleep 600; :")
	family := ChildrenOf(os.Getpid())
	start(t, "while :; do :; done")

	require.Eventually(t, func() bool { return slices.Contains(family.Titles(), "sleep 600") && !family.Works() }, time.Minute, 10*time.Millisecond)
	assert.Equal(t, []string{"sh -c sleep 600; :", "sleep 600"}, family.Titles())
}

func TestAFamilyWorksWhileAGrandchildDoes(t *testing.T) {
	start(t, "sh -c 'while :; do :; done'; :")
	family := ChildrenOf(os.Getpid())
	require.Eventually(t, func() bool { return slices.Contains(family.Titles(), "sh -c while :; do :; done") }, time.Minute, 10*time.Millisecond)
	for range 5 {
		assert.True(t, family.Works())
	}
}

// On a busy machine it spends most of its time in the queue for a processor.
func TestAProcessThatPollsDoesNotWork(t *testing.T) {
	start(t, `exec perl -e '$0 = "polls"; while (1) { select(undef, undef, undef, 0.001); $end = (times)[0] + 0.02; 1 while (times)[0] < $end }'`)
	family := ChildrenOf(os.Getpid())
	sleeps := func() uint64 {
		status, err := family.members()[0].NewStatus()
		require.NoError(t, err)
		return status.VoluntaryCtxtSwitches
	}
	awaitRests := func() {
		before := sleeps()
		require.Eventually(t, func() bool { return sleeps() > before+3 && family.members()[0].state == "R" }, time.Minute, 10*time.Millisecond)
	}
	require.Eventually(t, func() bool { return slices.Contains(family.Titles(), "polls") }, time.Minute, 10*time.Millisecond)
	family.Works() // its start is work
	for range 5 {
		awaitRests()
		assert.False(t, family.Works())
	}
}

// A checkpointer or an archiver may be asleep at every look.
func TestWritesBetweenTwoLooksAreWork(t *testing.T) {
	echo := exec.CommandContext(t.Context(), "cat")
	in, err := echo.StdinPipe()
	require.NoError(t, err)
	out, err := echo.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, echo.Start())
	t.Cleanup(func() { _ = echo.Wait() })
	family := ChildrenOf(os.Getpid())
	require.Eventually(t, func() bool { return !family.Works() }, time.Minute, 10*time.Millisecond)

	_, err = in.Write([]byte("x"))
	require.NoError(t, err)
	_, err = out.Read(make([]byte, 1))
	require.NoError(t, err)
	require.Eventually(t, func() bool { return family.members()[0].state == "S" }, time.Minute, 10*time.Millisecond)
	assert.True(t, family.Works())
}
