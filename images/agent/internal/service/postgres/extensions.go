package postgres

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"pgkeel/agent/internal/host/conf"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/model/spec"
)

// preloadedExtensions do not work unless their library, of the same name, is preloaded.
var preloadedExtensions = []string{"pg_cron", "pg_stat_statements", "pgaudit"}

func hasLibrary(name string) bool {
	_, err := os.Stat(filepath.Join(paths.PostgreSQL, "../lib", name+".so"))
	return err == nil
}

// HasExtension reports whether this node's image does.
func HasExtension(name string) bool {
	_, err := os.Stat(filepath.Join("/usr/share/postgresql", strconv.Itoa(Major()), "extension", name+".control"))
	return err == nil
}

func declaredExtensions(c spec.Config) (names []string) {
	for _, database := range c.Databases {
		names = append(names, database.Extensions...)
	}
	for _, library := range namedLibraries(c) {
		if slices.Contains(preloadedExtensions, library) {
			names = append(names, library)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// MissingExtensions lists those that the spec asks for, and this node's image lacks.
func MissingExtensions(c spec.Config) []string {
	names := declaredExtensions(c)
	for _, server := range c.Secrets.Given.ForeignServers {
		names = append(names, server.ExtensionName())
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), HasExtension)
}

func namedLibraries(c spec.Config) []string {
	return strings.FieldsFunc(c.Settings["shared_preload_libraries"], func(r rune) bool { return r == ',' || r == ' ' })
}

// preloadedLibraries leaves out a missing extension's, so that a node whose image is yet to be replaced still starts.
func preloadedLibraries(c spec.Config) string {
	libraries := []string{"repmgr", "pgkeel"}
	if c.IsWitness() {
		return strings.Join(libraries, ",")
	}
	named := namedLibraries(c)
	for _, name := range slices.Concat(named, declaredExtensions(c)) {
		wanted := slices.Contains(named, name)
		if slices.Contains(preloadedExtensions, name) {
			wanted = hasLibrary(name)
		}
		if wanted && !slices.Contains(libraries, name) {
			libraries = append(libraries, name)
		}
	}
	return strings.Join(libraries, ",")
}

func extensionDefaults(c spec.Config) conf.Settings {
	settings := conf.Settings{}
	if hasLibrary("wal2json") {
		settings["output_plugin_libraries"] = "pgoutput, test_decoding, wal2json"
	}
	if slices.Contains(declaredExtensions(c), "pg_cron") {
		// Its jobs would otherwise log in over localhost, without a password.
		settings["cron.use_background_workers"] = "on"
	}
	for _, name := range slices.Sorted(maps.Keys(c.Databases)) {
		if slices.Contains(c.Databases[name].Extensions, "pg_cron") {
			settings["cron.database_name"] = name
		}
	}
	return settings
}
