package spec

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The digest is taken of this encoding, and during a roll agents of the first release have to arrive at the same.
func TestAForeignServerOfTheFirstReleaseEncodesAsItDid(t *testing.T) {
	const released = `{"database":"app","wrapper":"postgres_fdw","options":{"host":"h"},"ca_certificate":"",` +
		`"users":{"app":{"user":"u","password":""}},"tables":{}}`
	var server ForeignServer
	require.NoError(t, json.Unmarshal([]byte(released), &server))
	encoded, err := json.Marshal(server)
	require.NoError(t, err)
	assert.Equal(t, []byte(released), encoded)
}
