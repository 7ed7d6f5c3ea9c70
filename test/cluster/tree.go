package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// FirstRelease is the commit whose clusters this tree has to take over.
const FirstRelease = "3c5ebbc77a45e5185ebc985b6cd7fe0a45168e6f"

// Tree is one version of pgkeel, with its image built.
type Tree struct{ source, images string }

// WorkingTree returns this checkout.
func WorkingTree() Tree {
	return Tree{source: repository(), images: filepath.Join(repository(), "build", "images")}
}

// Release returns a commit of this checkout's history. It is kept in build/COMMIT, so its image is built only once.
func Release(t *testing.T, commit string) Tree {
	t.Helper()
	here := WorkingTree()
	require.NoError(t, findCommit(t.Context(), here.source, commit))

	// No deeper than build/images: Packer makes a socket in there, whose path must fit 107 bytes.
	images := here.path("build", fmt.Sprintf("%.7s", commit))
	release := Tree{source: filepath.Join(images, "source"), images: images}
	if _, err := os.Stat(release.source); os.IsNotExist(err) {
		// Renamed last, so that half a tree is never taken for a whole one.
		partial := Tree{source: release.source + ".new", images: images}
		require.NoError(t, os.RemoveAll(images))
		require.NoError(t, unpackCommit(t.Context(), here.source, commit, partial.source))
		partial.borrowFrom(t, here)
		require.NoError(t, os.Rename(partial.source, release.source))
	}
	_, err := runIn(t.Context(), release.source, "env", "IMAGE_DIR="+images, "images/build")
	require.NoError(t, err)
	return release
}

// SourcesOf is Release without an image, for UseModulesOf. It is removed when the test ends, so call this before
// preparing a cluster whose destroy may need it.
func SourcesOf(t *testing.T, commit string) Tree {
	t.Helper()
	tree := Tree{source: t.TempDir()}
	require.NoError(t, findCommit(t.Context(), repository(), commit))
	require.NoError(t, unpackCommit(t.Context(), repository(), commit, tree.source))
	return tree
}

// WithExtensions returns this checkout, with an image that has those.
func WithExtensions(t *testing.T, names string) Tree {
	t.Helper()
	tree := InFolder("extensions")
	_, err := tree.Build(t, "EXTENSIONS="+names)
	require.NoError(t, err)
	return tree
}

// borrowFrom saves installing the tools and the packages again. The name of a base stage holds a
// digest of its inputs, so images/build takes one only if it would have made the same.
func (tree Tree) borrowFrom(t *testing.T, other Tree) {
	t.Helper()
	tools, err := filepath.Rel(tree.source, other.path(".tools"))
	require.NoError(t, err)
	require.NoError(t, os.Symlink(tools, tree.path(".tools")))
	for _, base := range glob(filepath.Join(other.images, "base-*.tar")) {
		require.NoError(t, os.Link(base, filepath.Join(tree.images, filepath.Base(base))))
	}
}

// Image returns the value for the input image.
func (tree Tree) Image() string { return filepath.Join(tree.images, "container", "rootfs.tar") }

func (tree Tree) path(names ...string) string {
	return filepath.Join(tree.source, filepath.Join(names...))
}
