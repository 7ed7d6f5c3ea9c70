package foreign

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/agent/internal/model/spec"
)

func TestAProgramsWordsStayData(t *testing.T) {
	const awkward = "it's $HOME `id` \"*\";\n\\ #"
	output, err := exec.CommandContext(t.Context(), "sh", "-c", script(spec.ForeignTable{
		Program:     []string{"sh", "-c", `printf '%s|%s|%s' "$0" "$1" "$SECRET"`, awkward, ""},
		Environment: map[string]string{"SECRET": awkward},
	})).Output()
	require.NoError(t, err)
	assert.Equal(t, awkward+"||"+awkward, string(output))
}

func TestAServerIsVerifiedUnlessTheUserSaysOtherwise(t *testing.T) {
	trust := func(server spec.ForeignServer) []string {
		server.Wrapper = "postgres_fdw"
		options := ServerOptions("other", server)
		return []string{options["sslmode"], options["sslrootcert"]}
	}
	assert.Equal(t, []string{"verify-full", "system"}, trust(spec.ForeignServer{}))
	assert.Equal(t, []string{"verify-full", path("crt", "other")}, trust(spec.ForeignServer{CACertificate: "PEM"}))
	assert.Equal(t, []string{"require", ""}, trust(spec.ForeignServer{Options: map[string]string{"sslmode": "require"}}))
}
