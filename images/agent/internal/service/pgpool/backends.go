package pgpool

import (
	"fmt"
	"slices"
	"strings"

	"pgkeel/agent/internal/model/spec"
)

// mostBackends is pgpool's limit.
const mostBackends = 128

// backend is a server, which pgpool knows by its place in a list. A running pgpool can append to that, and do
// nothing else. So a read replica that has left keeps its place until the next start.
type backend struct{ name, address string }

func backendOf(c spec.Config, name string) backend { return backend{name, c.Nodes[name].Address} }

// extended appends the data nodes and those of the replicas that the list lacks.
func extended(c spec.Config, backends []backend, replicas []string) []backend {
	backends = slices.Clone(backends)
	for _, name := range slices.Concat(c.DataNodes(), replicas) {
		if !slices.Contains(backends, backendOf(c, name)) {
			backends = append(backends, backendOf(c, name))
		}
	}
	return backends
}

// among is false for an earlier node of such a name.
func (b backend) among(c spec.Config, names ...string) bool {
	return b == backendOf(c, b.name) && slices.Contains(names, b.name)
}

func formatStarted(identity string, backends []backend) string {
	var text strings.Builder
	fmt.Fprintln(&text, identity)
	for _, b := range backends {
		fmt.Fprintln(&text, b.name, b.address)
	}
	return text.String()
}

func parseStarted(text string) (identity string, backends []backend) {
	identity, rest, _ := strings.Cut(text, "\n")
	for line := range strings.Lines(rest) {
		name, address, _ := strings.Cut(strings.TrimSpace(line), " ")
		backends = append(backends, backend{name, address})
	}
	return identity, backends
}
