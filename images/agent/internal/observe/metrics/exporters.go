package metrics

import (
	"context"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/service/pgbouncer"
)

// Exporters returns each job's instances of pgkeel-exporter@.socket. systemd starts each at its first scrape.
func Exporters(c spec.Config) map[string][]string {
	jobs := map[string][]string{}
	for _, name := range []string{"node", "postgres", "pgbackrest"} {
		jobs[name] = []string{name}
	}
	for _, name := range pgbouncer.WritersOn(c.Node()) {
		jobs["pgbouncer_read_write"] = append(jobs["pgbouncer_read_write"], "pgbouncer_"+name)
	}
	for _, name := range pgbouncer.ReadersOn(c.Spec) {
		jobs["pgbouncer_read_only"] = append(jobs["pgbouncer_read_only"], "pgbouncer_"+name)
	}
	return jobs
}

// page is the only one that is passed on. An exporter's others can make it connect elsewhere, or show its memory.
var page = url.URL{Scheme: "http", Host: "exporter", Path: "/metrics"}

func serveJob(exporters []string) http.Handler {
	if len(exporters) == 1 {
		return &httputil.ReverseProxy{
			Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL = new(page) }, ErrorLog: quiet, Transport: transportTo(exporters[0]),
		}
	}
	var all prometheus.Gatherers
	for i, name := range exporters {
		all = append(all, labelled(&http.Client{Transport: transportTo(name), Timeout: time.Minute}, strconv.Itoa(i+1)))
	}
	return promhttp.HandlerFor(all, promhttp.HandlerOpts{DisableCompression: true})
}

// labelled tells the figures of one process from those of the others.
func labelled(exporter *http.Client, process string) prometheus.GathererFunc {
	return func() ([]*dto.MetricFamily, error) {
		response, err := exporter.Do(&http.Request{URL: new(page)})
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return nil, fmt.Errorf("the exporter of process %s: %s", process, response.Status)
		}
		parser := expfmt.NewTextParser(model.UTF8Validation)
		families, err := parser.TextToMetricFamilies(response.Body)
		for _, family := range families {
			for _, metric := range family.GetMetric() {
				metric.Label = append(metric.Label, &dto.LabelPair{Name: new("process"), Value: &process})
			}
		}
		return slices.Collect(maps.Values(families)), err
	}
}

func transportTo(exporter string) http.RoundTripper {
	return &http.Transport{
		MaxConnsPerHost: 2, ResponseHeaderTimeout: 30 * time.Second,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", paths.Exporters+"/"+exporter)
		},
	}
}
