package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
)

// request trusts the cluster's CA alone, and uses no proxy.
func (c lab) request(t *testing.T, method, address string) (status int, body []byte, err error) {
	t.Helper()
	trusted := x509.NewCertPool()
	require.True(t, trusted.AppendCertsFromPEM([]byte(c.CACertificate())))
	client := http.Client{Timeout: time.Minute, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}, DisableKeepAlives: true}}
	request, err := http.NewRequestWithContext(t.Context(), method, address, nil)
	require.NoError(t, err)
	response, err := client.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	return response.StatusCode, body, err
}

func (c lab) monitor(node string) string { return "https://" + c.Address(node) + ":7434" }

func (c lab) healthIsTold(t *testing.T) {
	status := c.WaitHealthy(t)
	require.Len(t, status.Nodes, len(c.Nodes()))
	for _, node := range status.Nodes {
		for path, yes := range map[string]bool{"/live": true, "/healthy": true, "/primary": node.Role == "primary", "/standby": node.Role == "standby"} {
			want := map[bool]int{true: http.StatusOK, false: http.StatusServiceUnavailable}[yes]
			cluster.Eventually(t, fmt.Sprint(node.Name, path, " answers ", want), func() error {
				got, _, err := c.request(t, http.MethodGet, c.monitor(node.Name)+path)
				if err == nil && got != want {
					err = fmt.Errorf("it answers %d", got)
				}
				return err
			})
		}
	}
}

type prometheus struct {
	lab
	address string
}

// startPrometheus runs one with the configuration that the manual gives.
func (c lab) startPrometheus(t *testing.T) prometheus {
	t.Helper()
	dir := t.TempDir()
	manual := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(fileInTree(t, "docs/monitoring.md"))
	for name, content := range map[string]string{
		"prometheus.yml": "global: { scrape_interval: 5s, evaluation_interval: 1s }\n" + manual[1],
		"alerts.yml":     fileInTree(t, "monitoring/alerts.yml"), "orders.json": string(c.ScrapeTargets()), "orders.crt": c.CACertificate(),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	free, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, free.Close())

	server := exec.CommandContext(t.Context(), "prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data",
		"--web.listen-address="+free.Addr().String(), "--log.level=warn")
	server.Dir, server.Stderr = dir, t.Output()
	require.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // the test's end has killed it
	return prometheus{c, "http://" + free.Addr().String()}
}

// await waits until a query has a result.
func (p prometheus) await(t *testing.T, query string) {
	t.Helper()
	cluster.Eventually(t, query+" has a result", func() error {
		_, body, err := p.request(t, http.MethodGet, p.address+"/api/v1/query?query="+url.QueryEscape(query))
		var answer struct{ Data struct{ Result []any } }
		if err == nil && (json.Unmarshal(body, &answer) != nil || len(answer.Data.Result) == 0) {
			_, down, _ := p.request(t, http.MethodGet, p.address+"/api/v1/query?query=up==0")
			err = fmt.Errorf("the answer is %s, and these are down: %s", body, down)
		}
		return err
	})
}

func (c lab) prometheusScrapesAndFires(t *testing.T) {
	c.awaitJob(t, "backup")
	p, before := c.startPrometheus(t), c.WaitHealthy(t)
	step(t, "every target is up, and each exporter reaches what it watches")
	p.await(t, "sum(up) == 20 and sum(pg_up) == 3 and sum(pgbouncer_up) == 12 and min(pgbackrest_exporter_status) == 1")

	step(t, "every query of the dashboard has data, and so has every metric that a rule reads")
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	require.NoError(t, json.Unmarshal([]byte(fileInTree(t, "monitoring/dashboard.json")), &dashboard))
	require.NotEmpty(t, dashboard.Panels)
	fill := strings.NewReplacer("$cluster", c.Var("name").(string), "$__rate_interval", "1m")
	for _, panel := range dashboard.Panels {
		require.NotEmpty(t, panel.Targets)
		for _, target := range panel.Targets {
			p.await(t, fill.Replace(target.Expr))
		}
	}
	selectors := regexp.MustCompile(`\b(pgkeel|node)_\w+(\{.*?\})?`).FindAllString(fileInTree(t, "monitoring/alerts.yml"), -1)
	require.NotEmpty(t, selectors)
	for _, selector := range selectors {
		if selector != "pgkeel_source_lag_seconds" { // only a standby cluster has it, and its suite asks for it
			p.await(t, selector)
		}
	}
	p.await(t, `absent(ALERTS{alertstate="firing"})`)

	step(t, "the primary dies while failover is paused")
	c.Run(t, "witness", "sudo pgkeel pause")
	powerOn := c.powerOff(t, before.Primary)
	p.await(t, `ALERTS{alertname="PgkeelNoPrimary", alertstate="firing"}`)
	p.await(t, `count(ALERTS{alertname=~"Pgkeel(WaitingForAHuman|FailoverPaused|NodeDown)"}) == 3`)
	c.Run(t, "witness", "sudo pgkeel resume")
	powerOn()
	c.WaitHealthy(t)
	p.await(t, `absent(ALERTS{alertname="PgkeelNoPrimary"})`)
}
