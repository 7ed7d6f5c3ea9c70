package disk

import (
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

func TestLoadRefuses(t *testing.T) {
	for document, why := range map[string]string{
		`{"format": 2, "content": {"of": "a later kind"}}`: "use a newer image",
		`{"format": 1, "con`: "is damaged",
	} {
		path := filepath.Join(t.TempDir(), "state.json")
		require.NoError(t, os.WriteFile(path, []byte(document), 0o600))
		_, err := Load[string](path)
		assert.ErrorContains(t, err, why)
	}
}
