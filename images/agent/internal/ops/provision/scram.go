package provision

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/xdg-go/stringprep"

	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/spec"
)

const iterations = 4096

// password returns a role's SCRAM secret as an SQL literal. Hashing here keeps the password out
// of the server's log, and keeps one that looks like a hash from being taken for one. The salt
// is the same every time, because a new one would lock out the clients that a pooler holds.
func password(c spec.Config, role, plain string) string {
	salt := sha256.Sum256([]byte(c.Name + "\x00" + c.Endpoint.Host + "\x00" + role))
	return session.Literal(scramSecret(plain, salt[:16]))
}

// Verifies reports whether a SCRAM secret, with whatever salt, is that of the password.
func Verifies(secret, plain string) bool {
	_, rest, _ := strings.Cut(secret, ":")
	encoded, _, _ := strings.Cut(rest, "$")
	salt, err := base64.StdEncoding.DecodeString(encoded)
	return err == nil && len(salt) > 0 && scramSecret(plain, salt) == secret
}

func scramSecret(plain string, salt []byte) string {
	// Like PostgreSQL, take the bytes as they are where they cannot be normalised.
	if prepared, err := stringprep.SASLprep.Prepare(plain); err == nil && prepared != "" {
		plain = prepared
	}
	salted, err := pbkdf2.Key(sha256.New, plain, salt, iterations, sha256.Size)
	if err != nil {
		panic(err) // only a bad key length fails, and that is a constant
	}
	sign := func(text string) []byte {
		mac := hmac.New(sha256.New, salted)
		mac.Write([]byte(text))
		return mac.Sum(nil)
	}
	stored := sha256.Sum256(sign("Client Key"))
	encode := base64.StdEncoding.EncodeToString
	return fmt.Sprintf("SCRAM-SHA-256$%d:%s$%s:%s", iterations, encode(salt), encode(stored[:]), encode(sign("Server Key")))
}
