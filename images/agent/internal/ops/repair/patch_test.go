package repair

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/agent/internal/service/postgres/page"
)

// sound finds, by trial, the one checksum with which a page of that filling passes as block 0.
func sound(t *testing.T, filling byte) page.Page {
	t.Helper()
	p := page.Page(bytes.Repeat([]byte{filling}, page.Size))
	for checksum := range 1 << 16 {
		if binary.NativeEndian.PutUint16(p[8:], uint16(checksum)); p.Proven(0) {
			return p
		}
	}
	t.Fatal("no checksum fits")
	return nil
}

func TestAPatchReplacesOnlyTheDamageThatWasFound(t *testing.T) {
	const file page.File = "base/1/2"
	clean := sound(t, 1)
	broken, rewritten := slices.Concat(clean[:page.Size-1], page.Page{0}), slices.Concat(clean[:page.Size-1], page.Page{9})
	for name, c := range map[string]struct {
		onDisk, offered, want, kept page.Page
		refused                     bool
	}{
		"the damage":                {onDisk: broken, offered: clean, want: clean, kept: broken},
		"a page written since":      {onDisk: rewritten, offered: clean, want: rewritten},
		"a copy that is not clean":  {onDisk: broken, offered: rewritten, want: broken, refused: true},
		"a copy that is only zeros": {onDisk: broken, offered: make(page.Page, page.Size), want: broken, refused: true},
	} {
		q := quarantine{data: page.Dir(t.TempDir()), dir: page.Dir(t.TempDir())}
		require.NoError(t, os.MkdirAll(filepath.Dir(q.data.Path(file)), 0o700))
		require.NoError(t, os.WriteFile(q.data.Path(file), c.onDisk, 0o600))

		err := q.patch([]Patch{{At: page.Place{File: file}, Damaged: broken, Clean: c.offered}})
		assert.Equal(t, c.refused, err != nil, "%s: %v", name, err)
		now, _ := os.ReadFile(q.data.Path(file))
		kept, _ := os.ReadFile(q.dir.Path(file))
		assert.True(t, bytes.Equal(c.want, now) && bytes.Equal(c.kept, kept), name)
	}
}
