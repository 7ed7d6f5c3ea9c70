package ledger

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnIdlerThatLostItsConnectionDoesNotCountAsKept(t *testing.T) {
	uri, _ := serve(t)
	idlers := (&Ledger{uri: uri}).addIdlers(t, 3, Patience)
	assert.Equal(t, 3, idlers.Kept())

	idlers.clients[0].conn.hangUp()
	assert.Equal(t, 2, idlers.Kept())
	assert.Equal(t, 2, idlers.Kept(), "it has connected again")
}
