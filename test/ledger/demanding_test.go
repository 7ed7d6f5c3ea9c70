package ledger

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDemandingClientsFindNothingOnASoundServer(t *testing.T) {
	demand(t, &store{}).RequireIntact(t)
}

func TestASuccessAfterACancelCountsAsAcknowledged(t *testing.T) {
	l := demand(t, &store{feignsSingles: true})
	findings := l.Audit(t)
	require.NotEmpty(t, findings.Lost)
	assert.Equal(t, Findings{Lost: findings.Lost}, findings)
	for _, row := range findings.Lost {
		assert.EqualValues(t, singlesIn, row>>rangeBits)
	}
	assert.Positive(t, l.Cancels())
}

func TestHalfATransactionIsFound(t *testing.T) {
	findings := demand(t, &store{tears: true}).Audit(t)
	require.NotEmpty(t, findings.Torn)
	for _, row := range findings.Torn {
		assert.EqualValues(t, 1, (row-batchesIn<<rangeBits)%batchSize, "row %d is the first of a batch", row)
	}
}

func TestARowThatWasReadAndIsGoneIsFound(t *testing.T) {
	const row = 7
	assert.Equal(t, Findings{Vanished: []int64{row}}, demand(t, &store{rows: []int64{row}, loses: row}).Audit(t))
}

// store is a server with one table, and the flaws that a test asks for.
type store struct {
	// feignsSingles stores no single row, and answers its insert only after a cancel request, with success.
	feignsSingles bool
	// loses is a row that the audit does not get.
	loses int64
	// tears drops the first row of each transaction that has several.
	tears bool

	mutex     sync.Mutex
	cancelled sync.Cond
	rows      []int64
}

func demand(t *testing.T, s *store) *Ledger {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	s.cancelled.L = &s.mutex
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go s.serve(conn)
		}
	}()
	l := &Ledger{uri: "postgresql://app@" + listener.Addr().String() + "/app?sslmode=disable", table: "t", stop: func() {}}
	return l.AlsoDemanding(t)
}

func (s *store) serve(conn net.Conn) {
	defer conn.Close()
	backend := pgproto3.NewBackend(conn, conn)
	var open []int64
	inTransaction := false
	message, err := backend.ReceiveStartupMessage()
	for ; err == nil; message, err = backend.Receive() {
		switch message := message.(type) {
		case *pgproto3.StartupMessage:
			greet(backend)
		case *pgproto3.CancelRequest:
			s.cancelled.Broadcast()
			return
		case *pgproto3.Query:
			var row int64
			if _, err := fmt.Sscanf(message.String, "INSERT INTO t VALUES (%d)", &row); err == nil {
				open = append(open, row)
			} else if strings.HasPrefix(message.String, "SELECT") {
				s.show(backend, strings.Contains(message.String, "LIMIT"))
			}
			if inTransaction = message.String == "BEGIN" || inTransaction && message.String != "COMMIT"; !inTransaction {
				s.commit(open)
				open = nil
			}
			backend.Send(&pgproto3.CommandComplete{CommandTag: []byte("DONE")})
		default:
			return
		}
		backend.Send(&pgproto3.ReadyForQuery{TxStatus: 'I'})
		if backend.Flush() != nil {
			return
		}
	}
}

func (s *store) commit(rows []int64) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.feignsSingles && len(rows) == 1 {
		s.cancelled.Wait()
		return
	}
	if s.tears && len(rows) > 1 {
		rows = rows[1:]
	}
	s.rows = append(s.rows, rows...)
}

func (s *store) show(backend *pgproto3.Backend, toReader bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	backend.Send(&pgproto3.RowDescription{Fields: []pgproto3.FieldDescription{{Name: []byte("number"), DataTypeOID: pgtype.Int8OID}}})
	for _, row := range slices.Sorted(slices.Values(s.rows)) {
		if toReader || row != s.loses {
			backend.Send(&pgproto3.DataRow{Values: [][]byte{strconv.AppendInt(nil, row, 10)}})
		}
	}
}
