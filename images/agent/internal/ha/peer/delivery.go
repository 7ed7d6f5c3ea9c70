package peer

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"slices"

	"pgkeel/agent/internal/model/spec"
)

// serveDelivery hands out passwords. A caller's own CA may have signed for strangers, so the client
// has to come from a node's address, with a certificate for it.
func serveDelivery(c spec.Config, kept func() (spec.Delivery, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		from, _, _ := net.SplitHostPort(r.RemoteAddr) // no address is no node's
		isNode := slices.ContainsFunc(c.Names(), func(name string) bool { return c.Nodes[name].Address == from })
		if !isNode || r.TLS.PeerCertificates[0].VerifyHostname(from) != nil {
			http.Error(w, "only for the nodes", http.StatusForbidden)
			return
		}
		delivery, err := kept()
		if err == nil {
			delivery, err = delivery.WithCertificate("", "")
		}
		if err != nil {
			http.Error(w, "this node has no delivery", http.StatusNotFound)
			return
		}
		_ = json.NewEncoder(w).Encode(delivery) // a peer that hung up asks again
	}
}

// LatestDelivery returns the one that was pushed last to any data node or witness that answers, without a certificate.
func LatestDelivery(ctx context.Context, c spec.Config) (latest spec.Delivery) {
	poller := NewPoller(c, nil)
	for _, name := range c.CoreNodes() {
		var delivery spec.Delivery
		if name != c.Self && poller.call(ctx, http.MethodGet, name, "delivery", &delivery) == nil && delivery.Pushed.After(latest.Pushed) {
			latest = delivery
		}
	}
	return latest
}
