package operator

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// amiPacker stands in for Packer, and tells what a build is given.
const amiPacker = `case $1 in
  console) echo '{"mirror": "", "security_mirror": "", "extra_script": "", "apt_files": [], "package_files": ["my wrapper.deb"]}' ;;
  validate) echo "$*" >validated ;;
  build) work=${4#work_dir=} && echo "$*" && cat "$work/pgkeel" && tar -tf "$work/overlay.tar" && tar -tf "$work/site.tar" &&
    echo "postgresql ${MINOR:-17.1}" >"$work/packages.txt" ;;
esac`

func TestAMacPreparesAnAMIsBuild(t *testing.T) {
	m := newMachine(t)
	for _, folder := range []string{"images/overlay", "images/overlay-vm"} {
		require.NoError(t, os.CopyFS(m.path(folder), os.DirFS(filepath.Join(repository, folder))))
	}
	write(t, m.path("images/build"), read(t, filepath.Join(repository, "images/build")))
	m.install(t, "jq")
	m.install(t, "tar")
	m.standIn(t, "uname", "echo Darwin arm64")
	m.standIn(t, "packer", amiPacker)
	m.standIn(t, "go", `echo "an agent for $GOOS/$GOARCH" >"$7"`)

	output, err := m.run(t, "env", "AWS_REGION=cn-north-1", "images/build", "ami")
	require.Error(t, err)
	assert.Contains(t, output, "add -var source_owner=ACCOUNT")

	output, err = m.run(t, "env", "images/build", "ami")
	require.Error(t, err)
	assert.Contains(t, output, "package_files: cannot read the file 'my wrapper.deb'")
	write(t, m.path("my wrapper.deb"), "a package")

	output = m.mustRun(t, "env", "AWS_REGION=cn-north-1", "EXTENSIONS=pgvector postgis", "images/build", "ami", "-var", "source_owner=self")
	assert.Regexp(t, "(?s)-var source_owner=self images/ami\nan agent for linux/amd64\n.*/pgkeel-data-disk.service", output)
	assert.Contains(t, read(t, m.path("validated")), `-var extensions=["pgvector","postgis"]`)
	assert.Contains(t, output, "site/package_files/my wrapper.deb")
	assert.Equal(t, "postgresql 17.1\n", read(t, m.path("build/images/ami/packages.txt")))

	assert.Contains(t, m.mustRun(t, "env", "MINOR=17.10", "images/build", "ami"), "postgresql 17.1 -> 17.10")
}
