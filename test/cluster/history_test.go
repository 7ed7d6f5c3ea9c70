package cluster

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func git(t *testing.T, dir string, args ...string) string {
	t.Helper()
	output, err := runIn(t.Context(), dir, "git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
	require.NoError(t, err)
	return output
}

// twoCommits returns a repository whose file VERSION held 1, and now holds 2.
func twoCommits(t *testing.T) (dir, first string) {
	t.Helper()
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	dir = t.TempDir()
	git(t, dir, "init")
	for _, version := range []string{"1", "2"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "VERSION"), []byte(version), 0o600))
		git(t, dir, "add", "VERSION")
		git(t, dir, "commit", "--message", version)
	}
	return dir, git(t, dir, "rev-parse", "HEAD~")
}

func TestAShallowCloneSaysHowToGetACommit(t *testing.T) {
	origin, first := twoCommits(t)
	clone := t.TempDir()
	git(t, clone, "clone", "--depth=1", "file://"+origin, ".")
	assert.NoError(t, findCommit(t.Context(), clone, git(t, origin, "rev-parse", "HEAD")), "a shallow clone will do if it has the commit")

	err := findCommit(t.Context(), clone, first)
	require.ErrorIs(t, err, errShallowClone)
	assert.ErrorContains(t, err, first)

	git(t, clone, "fetch", "--unshallow")
	assert.NoError(t, findCommit(t.Context(), clone, first))
}

func TestAnotherHistoryIsNotTakenForAShallowOne(t *testing.T) {
	_, first := twoCommits(t)
	other := t.TempDir()
	git(t, other, "init")
	assert.ErrorIs(t, findCommit(t.Context(), other, first), errUnknownCommit)
}

func TestACommitIsUnpackedAsItWas(t *testing.T) {
	origin, first := twoCommits(t)
	dir := filepath.Join(t.TempDir(), "release")
	require.NoError(t, unpackCommit(t.Context(), origin, first, dir))

	version := filepath.Join(dir, "VERSION")
	require.Equal(t, []string{version}, glob(filepath.Join(dir, "*")))
	content, err := os.ReadFile(version)
	require.NoError(t, err)
	assert.Equal(t, "1", string(content))
}
