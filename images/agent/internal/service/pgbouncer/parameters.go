package pgbouncer

import (
	"fmt"
	"strings"

	"pgkeel/agent/internal/model/spec"
)

// sessionParts is how many parameters images/library/pooled_settings.c carries a client's settings in.
const sessionParts = 16

func trackedParameters() string {
	var parts strings.Builder
	for part := range sessionParts {
		fmt.Fprintf(&parts, ", pgkeel.session_%d", part)
	}
	return strings.Join(spec.LoginParameters, ", ") + parts.String()
}

// connectQuery tells that library what kind of session it is in. To a server of the first release, these are unknown settings like any other.
func connectQuery(readOnly bool) string {
	query := "SET pgkeel.pooled = on"
	if readOnly {
		// The primary stands in when no standby is left, and must not take writes by this way.
		query = "SET default_transaction_read_only = on; SET pgkeel.reads_only = on; " + query
	}
	return "connect_query='" + query + "'"
}
