// Package foreign turns the declared foreign servers into options for the catalog, and the files that those name.
// Every data node renders the files, so a foreign table works on a standby and after a failover.
package foreign

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"pgkeel/agent/internal/host/conf"
	"pgkeel/agent/internal/host/disk"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/model/spec"
)

const dir = paths.Run + "/foreign"

// path keeps a user's names out of the file system and the shell.
func path(extension string, names ...string) string {
	return fmt.Sprintf("%s/%.8x.%s", dir, sha256.Sum256([]byte(strings.Join(names, "\x00"))), extension)
}

// ServerOptions verifies the other server's certificate, unless the user's own options say otherwise.
func ServerOptions(name string, server spec.ForeignServer) map[string]string {
	options := map[string]string{}
	if server.Wrapper == "postgres_fdw" {
		options["sslmode"], options["connect_timeout"] = "verify-full", "10"
	}
	if server.CACertificate != "" {
		options["sslrootcert"] = path("crt", name)
	}
	maps.Copy(options, server.Options)
	if options["sslmode"] == "verify-full" && options["sslrootcert"] == "" {
		options["sslrootcert"] = "system"
	}
	return options
}

// MappingOptions are all secrets.
func MappingOptions(login spec.ForeignLogin) map[string]string {
	options := map[string]string{}
	maps.Copy(options, login.Options)
	if login.User != nil {
		options["user"] = *login.User
	}
	if login.Password != nil {
		options["password"] = *login.Password
	}
	return options
}

// TableOptions leaves a program's arguments and environment out of the catalog, which every role can read.
func TableOptions(server, name string, table spec.ForeignTable) map[string]string {
	options := map[string]string{}
	maps.Copy(options, table.Options)
	if table.Content != nil {
		options["filename"] = path("data", server, name)
	} else if len(table.Program) > 0 {
		options["program"] = "/bin/sh " + path("sh", server, name)
	}
	return options
}

// Render writes the files, and removes those that are no longer declared.
func Render(c spec.Config) error {
	if err := disk.EnsureDir(dir); err != nil {
		return err
	}
	wanted := files(c.Secrets.Given.ForeignServers)
	present, _ := filepath.Glob(dir + "/*") // fails only for a bad pattern
	for _, file := range present {
		if _, declared := wanted[file]; !declared {
			if err := os.Remove(file); err != nil {
				return err
			}
		}
	}
	_, err := wanted.Write()
	return err
}

func files(servers map[string]spec.ForeignServer) conf.Files {
	files := conf.Files{}
	for serverName, server := range servers {
		if server.CACertificate != "" {
			files[path("crt", serverName)] = server.CACertificate
		}
		for name, table := range server.Tables {
			if table.Content != nil {
				files[path("data", serverName, name)] = *table.Content
			} else if len(table.Program) > 0 {
				files[path("sh", serverName, name)] = script(table)
			}
		}
	}
	return files
}

// script keeps the environment off every command line.
func script(table spec.ForeignTable) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(table.Environment)) {
		text.WriteString("export " + conf.ShellWords(name+"="+table.Environment[name]) + "\n")
	}
	return conf.Header + text.String() + "exec " + conf.ShellWords(table.Program...) + "\n"
}
