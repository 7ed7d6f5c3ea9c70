package main

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyForceRetiresASourceThatCannotArchive(t *testing.T) {
	var closed bool
	closeDatabases := func() error { closed = true; return nil }
	flush := func() error { return errors.New("no route") }

	require.ErrorContains(t, shutOut(closeDatabases, flush, false), "--force")
	require.False(t, closed)
	require.NoError(t, shutOut(closeDatabases, flush, true))
	require.True(t, closed)
}
