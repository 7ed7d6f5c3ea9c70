package session

import (
	"errors"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
)

// Code is an SQLSTATE.
type Code string

// The codes that the agent tells apart, by PostgreSQL's names for them.
const (
	ProtocolViolation          Code = "08P01"
	InvalidPassword            Code = "28P01"
	DependentObjectsStillExist Code = "2BP01"
	UndefinedDatabase          Code = "3D000"
	InsufficientPrivilege      Code = "42501"
	UndefinedObject            Code = "42704"
	LockNotAvailable           Code = "55P03"
)

// HasCode reports whether the error is a server's answer with one of those codes.
func HasCode(err error, codes ...Code) bool {
	answer, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.Contains(codes, Code(answer.Code))
}
