package disk

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSaveAndLoad(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state.json")
	loaded, err := Load[string](path)
	require.NoError(t, err)
	assert.Empty(t, loaded)

	for _, content := range []string{"first", strings.Repeat("long", 3000), "third", "fourth"} {
		require.NoError(t, Save(path, content))
		loaded, err := Load[string](path)
		require.NoError(t, err)
		assert.Equal(t, content, loaded)
	}
}

func TestAFileOfTheFirstReleaseHasNoChecksum(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state.json")
	require.NoError(t, os.WriteFile(path, []byte(`{"format": 1, "content": "old"}`), 0o600))
	loaded, err := Load[string](path)
	require.NoError(t, err)
	assert.Equal(t, "old", loaded)
}

func TestALaterFormatIsNoDamage(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state.json")
	require.NoError(t, os.WriteFile(path, []byte(`{"format": 2, "content": {"of": "a later kind"}}`), 0o600))
	_, err := Recover[string](path)
	require.ErrorContains(t, err, "use a newer image")
	require.NotErrorIs(t, err, ErrDamaged)
	assert.FileExists(t, path)
}

func write(document string) func(string) error {
	return func(path string) error { return os.WriteFile(path, []byte(document), 0o600) }
}

var damages = map[string]func(path string) error{
	"empty":       write(""),
	"cut short":   write(`{"format": 1, "con`),
	"other JSON":  write(`{}`),
	"no content":  write(`{"format": 1}`),
	"a directory": func(path string) error { return errors.Join(os.Remove(path), os.Mkdir(path, 0o700)) },
	"a link loop": func(path string) error { return errors.Join(os.Remove(path), os.Symlink(path, path)) },
	"one letter": func(path string) error {
		document, err := os.ReadFile(path)
		return errors.Join(err, write(strings.Replace(string(document), "pg1", "pg2", 1))(path))
	},
}

func setAside(t *testing.T, path string) []string {
	found, err := filepath.Glob(filepath.Join(filepath.Dir(path), "damaged", "*", filepath.Base(path)))
	require.NoError(t, err)
	return found
}

func TestRecoverSetsADamagedFileAside(t *testing.T) {
	for name, damage := range damages {
		path := filepath.Join(t.TempDir(), "state.json")
		require.NoError(t, errors.Join(Save(path, "pg1"), damage(path)))
		_, err := Load[string](path)
		require.ErrorIs(t, err, ErrDamaged, name)

		loaded, err := Recover[string](path)
		require.NoError(t, err, name)
		assert.Empty(t, loaded, name)
		assert.NoFileExists(t, path, name)
		assert.Len(t, setAside(t, path), 1, name)
	}
}

func TestSaveGetsOverADamagedFileOrSpare(t *testing.T) {
	for name, damage := range damages {
		for _, suffix := range []string{"", ".spare"} {
			path := filepath.Join(t.TempDir(), "state.json")
			require.NoError(t, errors.Join(Save(path, "pg1"), Save(path, "pg1"), damage(path+suffix)))
			require.NoError(t, Save(path, "new"), name)
			loaded, err := Load[string](path)
			require.NoError(t, err, name)
			assert.Equal(t, "new", loaded, name)
			assert.Equal(t, suffix == "", len(setAside(t, path)) == 1, name)
		}
	}
}

func TestSalvageFallsBackOnTheVersionBefore(t *testing.T) {
	path := filepath.Join(t.TempDir(), "archive.json")
	require.NoError(t, errors.Join(Save(path, "before"), Save(path, "last"), write("")(path)))
	for range 2 {
		loaded, err := Salvage[string](path)
		require.NoError(t, err)
		assert.Equal(t, "before", loaded)
	}
	assert.Len(t, setAside(t, path), 1)
}
