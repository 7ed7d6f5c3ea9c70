package cluster

import (
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// The minor versions of PostgreSQL 18 that the tests take from conda-forge.
const (
	Older18 = "18.4"
	Newer18 = "18.6"
)

// repositoryAddress is fixed, since it is an input of the image. Whoever listens there also has the turn to build.
const repositoryAddress = "127.0.0.1:15418"

// WithPostgreSQL18 returns this checkout, with an image that has that major version.
func WithPostgreSQL18(t *testing.T) Tree {
	t.Helper()
	packages := PostgreSQLRepository(t, Newer18)
	// Named for them, since what a source holds is no input of the image.
	tree := InFolder("postgresql-" + filepath.Base(packages))
	tree.BuildFrom(t, packages)
	return tree
}

// InFolder returns this checkout, with an image that Build keeps in that folder of build.
func InFolder(name string) Tree {
	return Tree{source: repository(), images: filepath.Join(repository(), "build", name)}
}

// InTemporaryFolder is InFolder for a test that must start with nothing built.
func InTemporaryFolder(t *testing.T) Tree {
	t.Helper()
	return Tree{source: repository(), images: t.TempDir()}
}

// Build runs images/build with variables such as "EXTENSIONS=postgis", and returns what it printed.
func (tree Tree) Build(t *testing.T, variables ...string) (string, error) {
	t.Helper()
	return runIn(t.Context(), tree.source, "env", append(variables, "IMAGE_DIR="+tree.images, "images/build")...)
}

// BuildFrom is Build for PostgreSQL 18, with that folder as a further apt source.
func (tree Tree) BuildFrom(t *testing.T, packages string, variables ...string) string {
	t.Helper()
	server := httptest.NewUnstartedServer(http.FileServer(http.Dir(packages)))
	require.NoError(t, server.Listener.Close())
	var err error
	for end := time.Now().Add(20 * time.Minute); ; time.Sleep(time.Second) {
		if server.Listener, err = new(net.ListenConfig).Listen(t.Context(), "tcp", repositoryAddress); err == nil || time.Now().After(end) {
			break
		}
	}
	require.NoError(t, err)
	server.Start()
	defer server.Close()

	sources := filepath.Join(t.TempDir(), "tests.list")
	require.NoError(t, os.WriteFile(sources, []byte("deb [trusted=yes] "+server.URL+" ./\n"), 0o600))
	output, err := tree.Build(t, append(variables, "POSTGRESQL_MAJOR=18", "APT_FILES="+sources, "no_proxy=127.0.0.1,"+os.Getenv("no_proxy"))...)
	require.NoError(t, err)
	return output
}

// PostgreSQLRepository returns a folder with that version as Debian packages. It is kept in build/packages.
func PostgreSQLRepository(t *testing.T, version string) string {
	t.Helper()
	tree := WorkingTree()
	packer := tree.path("test", "packages", "postgresql")
	recipe, err := os.ReadFile(packer)
	require.NoError(t, err)
	folder := tree.path("build", "packages", fmt.Sprintf("%s-%.4x", version, sha256.Sum256(recipe)))
	require.NoError(t, os.MkdirAll(filepath.Dir(folder), 0o750))
	_, err = runIn(t.Context(), tree.source, "flock", folder+".lock", "bash", "-c",
		`[[ -d $2 ]] || { scripts/tools packages && "$0" "$@"; }`, packer, version, folder)
	require.NoError(t, err)
	return folder
}

// DebianPackage downloads one for the default image, and returns its path.
func DebianPackage(t *testing.T, name string) string {
	t.Helper()
	folder := t.TempDir()
	_, err := runIn(t.Context(), folder, WorkingTree().path("test", "packages", "debian"), "download", name)
	require.NoError(t, err)
	files := glob(filepath.Join(folder, "*.deb"))
	require.Len(t, files, 1)
	return files[0]
}
