package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/observe/status"
)

var agentClient = http.Client{Transport: &http.Transport{
	DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", paths.AgentSocket)
	},
}}

// open sends a request to this node's agent, and returns the answer for the caller to close.
func open(ctx context.Context, method, path string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://agent/"+path, nil)
	if err != nil {
		return nil, err
	}
	response, err := agentClient.Do(request)
	if err != nil {
		return nil, fmt.Errorf("this node's agent does not answer; see `systemctl status pgkeel`, or ask another node (%w)", errors.Unwrap(err))
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		reason, _ := io.ReadAll(response.Body) // a part of the reason is better than none
		return nil, errors.New(strings.TrimSpace(string(reason)))
	}
	return response.Body, nil
}

// ask sends a request that the agent answers with the status.
func ask(ctx context.Context, method, path string) (report status.Report, err error) {
	answer, err := open(ctx, method, path)
	if err != nil {
		return report, err
	}
	defer answer.Close()
	err = json.NewDecoder(answer).Decode(&report)
	return report, err
}

func getStatus(ctx context.Context) (status.Report, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	return ask(ctx, http.MethodGet, "status")
}

// watchStatus shows each status to done until that returns true, and returns the last one.
func watchStatus(ctx context.Context, limit time.Duration, done func(status.Report, error) bool) (status.Report, error) {
	deadline := time.Now().Add(limit)
	for {
		report, err := getStatus(ctx)
		switch {
		case done(report, err):
			return report, nil
		case ctx.Err() != nil:
			return report, ctx.Err()
		case time.Now().After(deadline):
			return report, errors.Join(fmt.Errorf("gave up after %s", limit), err)
		}
		time.Sleep(50 * time.Millisecond)
	}
}
