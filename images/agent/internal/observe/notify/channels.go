package notify

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/wneessen/go-mail"

	"pgkeel/agent/internal/model/event"
	"pgkeel/agent/internal/model/spec"
)

// Channels returns the ways to the DBA that the spec names.
func Channels(c spec.Config) map[string]Channel {
	// Without the system's roots, the given authority alone is trusted.
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	roots.AppendCertsFromPEM([]byte(c.Notifications.CACertificate))

	channels := map[string]Channel{}
	if server := c.Notifications.Mail; server != nil {
		channels["the mail server"] = mailer(*server, c.Secrets.Given.MailPassword, roots)
	}
	if url := c.Secrets.Given.WebhookURL; url != "" {
		channels["the webhook"] = webhook(url, roots)
	}
	return channels
}

func plainText(e event.Event) string {
	return fmt.Sprintf("%s\n\nCluster: %s\nWhen: %s\nReported by: %s\nWhat to do: %s\n", e.Summary, e.Cluster, e.Time.Format(time.RFC3339), e.Node, e.Action)
}

// subject is the summary's first sentence.
func subject(e event.Event) string {
	first, _, _ := strings.Cut(e.Summary, ". ")
	return fmt.Sprintf("[pgkeel %s] %s: %s", e.Cluster, strings.ReplaceAll(string(e.Kind), "_", " "), strings.TrimSuffix(first, "."))
}

func mailer(server spec.Mail, password string, roots *x509.CertPool) Channel {
	options := []mail.Option{
		mail.WithTLSPolicy(mail.NoTLS), mail.WithPort(server.Port),
		mail.WithTLSConfig(&tls.Config{ServerName: server.Host, RootCAs: roots, MinVersion: tls.VersionTLS12}),
	}
	if server.StartTLS {
		options = append(options, mail.WithTLSPolicy(mail.TLSMandatory))
	}
	if server.Username != "" {
		options = append(options, mail.WithSMTPAuth(mail.SMTPAuthAutoDiscover), mail.WithUsername(server.Username), mail.WithPassword(password))
	}
	return func(ctx context.Context, e event.Event) error {
		message := mail.NewMsg(mail.WithNoDefaultUserAgent())
		if err := errors.Join(message.From(server.From), message.To(server.To...)); err != nil {
			return err
		}
		message.Subject(subject(e))
		message.SetDateWithValue(e.Time)
		message.SetMessageIDWithValue(e.ID + "@pgkeel.invalid")
		message.SetBodyString(mail.TypeTextPlain, plainText(e))

		client, err := mail.NewClient(server.Host, options...)
		if err != nil {
			return err
		}
		return client.DialAndSendWithContext(ctx, message)
	}
}

func webhook(url string, roots *x509.CertPool) Channel {
	client := http.Client{
		Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}, DisableKeepAlives: true},
		// A redirect would turn the POST into a GET, and the event would pass for delivered.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return func(ctx context.Context, e event.Event) error {
		body, err := json.Marshal(struct {
			event.Event
			Text string `json:"text"` // the field that chat services show
		}{e, plainText(e)})
		if err != nil {
			return err
		}
		// The URL is often the secret, and the errors of package http repeat it.
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
		if err != nil {
			return errors.New("its URL is malformed")
		}
		request.Header.Set("Content-Type", "application/json")
		response, err := client.Do(request)
		if err != nil {
			return errors.Unwrap(err)
		}
		defer response.Body.Close()
		if response.StatusCode/100 != 2 {
			return fmt.Errorf("it answered %s", response.Status)
		}
		return nil
	}
}
