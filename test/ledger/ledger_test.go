package ledger

import (
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnUnansweredCommitIsUnknownAndNeverCancelled(t *testing.T) {
	uri, connections := serve(t)
	c := client{uri: uri, patience: Patience}
	result, _ := c.exec("commit")
	require.Equal(t, acknowledged, result)
	cleanedUp := c.conn.PgConn().CleanupDone()

	result, _ = c.execWithin(Deadline, "hang")
	<-cleanedUp

	assert.Equal(t, unknown, result)
	assert.EqualValues(t, 1, connections.Load(), "a second connection is a cancel request")
}

func TestOnlyARefusalCountsAsFailed(t *testing.T) {
	uri, _ := serve(t)
	c := client{uri: uri, patience: Patience}
	defer c.disconnect()
	for answer, want := range map[string]outcome{"commit": acknowledged, "25006": failed, "08P01": unknown, "57P01": unknown} {
		got, _ := c.exec(answer)
		assert.Equal(t, want, got, answer)
	}
}

func TestLostAndPhantomRowsAreFound(t *testing.T) {
	report := Report{Acknowledged: []int64{1, 2}, Failed: []int64{3, 4}, Unknown: []int64{5, 6}}
	lost, phantom := report.compare([]int64{1, 3, 5})
	assert.Equal(t, []int64{2}, lost)
	assert.Equal(t, []int64{3}, phantom)
}

func TestTheGapRunsFromOneAcknowledgementToTheNext(t *testing.T) {
	var l Ledger
	start := time.Now()
	for second, result := range []outcome{acknowledged, unknown, failed, acknowledged, acknowledged} {
		l.record(int64(second), result, nil, start.Add(time.Duration(second)*time.Second))
	}
	assert.Equal(t, 3*time.Second, l.Report().LongestGap)
	assert.Equal(t, start, l.Report().LongestGapBegan)
}

// serve starts a server that acknowledges "commit" and inserts, ignores "hang", and takes any other query for an error code to answer with.
func serve(t *testing.T) (uri string, connections *atomic.Int32) {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	connections = new(atomic.Int32)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			connections.Add(1)
			go answer(conn)
		}
	}()
	return "postgresql://app@" + listener.Addr().String() + "/app?sslmode=disable", connections
}

func answer(conn net.Conn) {
	defer conn.Close()
	backend := pgproto3.NewBackend(conn, conn)
	ready := &pgproto3.ReadyForQuery{TxStatus: 'I'}
	message, err := backend.ReceiveStartupMessage()
	for ; err == nil; message, err = backend.Receive() {
		switch message := message.(type) {
		case *pgproto3.StartupMessage:
			greet(backend)
		case *pgproto3.Query:
			switch verb, _, _ := strings.Cut(message.String, " "); verb {
			case "hang":
				continue
			case "commit", "INSERT":
				backend.Send(&pgproto3.CommandComplete{CommandTag: []byte("COMMIT")})
			default:
				backend.Send(&pgproto3.ErrorResponse{Severity: "ERROR", Code: message.String})
			}
		default:
			return
		}
		backend.Send(ready)
		if backend.Flush() != nil {
			return
		}
	}
}

func greet(backend *pgproto3.Backend) {
	backend.Send(&pgproto3.AuthenticationOk{})
	backend.Send(&pgproto3.ParameterStatus{Name: "standard_conforming_strings", Value: "on"})
	backend.Send(&pgproto3.ParameterStatus{Name: "client_encoding", Value: "UTF8"})
	backend.Send(&pgproto3.BackendKeyData{ProcessID: 1, SecretKey: []byte("1234")})
}
