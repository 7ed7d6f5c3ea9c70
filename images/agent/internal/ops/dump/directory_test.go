package dump

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func directoryWith(t *testing.T, own bool, names ...string) directory {
	t.Helper()
	s := directory{dir: t.TempDir(), own: own}
	for _, name := range names {
		require.NoError(t, os.MkdirAll(filepath.Join(s.dir, name, "app.dump"), 0o700))
	}
	return s
}

func (s directory) names() []string {
	return directory{s.dir, true}.removable(func(string) bool { return true })
}

func (s directory) addAndKeepOne(t *testing.T) string {
	t.Helper()
	draft, err := s.begin()
	require.NoError(t, err)
	path, err := s.finish(draft, 1)
	require.NoError(t, err)
	return filepath.Base(path)
}

func TestOldDumpsGoOnlyOnceTheNewOneIsWhole(t *testing.T) {
	s := directoryWith(t, true, "20010101T000000Z", "20020101T000000Z", unfinished+"20030101T000000Z", "before-upgrade")
	draft, err := s.begin()
	require.NoError(t, err)
	assert.Equal(t, []string{filepath.Base(draft), "20010101T000000Z", "20020101T000000Z", "before-upgrade"}, s.names())

	path, err := s.finish(draft, 2)
	require.NoError(t, err)
	assert.Equal(t, []string{"20020101T000000Z", filepath.Base(path), "before-upgrade"}, s.names())
}

func TestTheNewDumpOutlastsOneFromTheFuture(t *testing.T) {
	s := directoryWith(t, true, "29990101T000000Z")
	name := s.addAndKeepOne(t)
	assert.Equal(t, []string{name}, s.names())
}

func TestAnotherFolderLosesNothing(t *testing.T) {
	s := directoryWith(t, false, unfinished+"20030101T000000Z", "20010101T000000Z")
	want := append(s.names(), s.addAndKeepOne(t), s.addAndKeepOne(t), s.addAndKeepOne(t))
	assert.Equal(t, want, s.names())
}

func TestEachDatabaseGetsAFolderOfItsOwn(t *testing.T) {
	for database, want := range map[string]string{"Café": "Café.dump", "..": "...dump", "a/b": "a%2Fb.dump", "a%2Fb": "a%252Fb.dump"} {
		assert.Equal(t, want, folderOf(database))
	}
}
