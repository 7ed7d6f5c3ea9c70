package daemon

import (
	"errors"

	"pgkeel/agent/internal/host/conf"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/ops/backup"
	"pgkeel/agent/internal/ops/foreign"
	"pgkeel/agent/internal/service/repmgr"
)

// render writes the files that follow from the configuration alone.
func render(c spec.Config) error {
	_, credentialsErr := conf.Files{
		paths.CA:          c.Secrets.TLS.CA,
		paths.Certificate: c.Secrets.TLS.Certificate,
		paths.Key:         c.Secrets.TLS.Key,
		paths.Passfile:    "*:*:*:" + conf.PassfileLine(spec.RepmgrRole, c.Secrets.Internal.Repmgr),
	}.Write()
	_, repmgrErr := repmgr.Render(c)
	return errors.Join(clearSockets(), credentialsErr, repmgrErr, backup.Render(c), foreign.Render(c))
}
