// Package conf writes configuration files.
package conf

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Header opens every rendered file.
const Header = "# Rendered by pgkeel from the spec. Edits are overwritten: change the Terraform inputs.\n"

// Settings are the name = 'value' pairs that PostgreSQL, repmgr and pgpool read.
type Settings map[string]any

var escaper = strings.NewReplacer(`\`, `\\`, `'`, `''`, "\n", `\n`, "\r", `\r`)

// String quotes every value, so that none can end its line or start a comment.
func (s Settings) String() string {
	var text strings.Builder
	text.WriteString(Header)
	for _, name := range slices.Sorted(maps.Keys(s)) {
		fmt.Fprintf(&text, "%s = '%s'\n", name, escaper.Replace(fmt.Sprint(s[name])))
	}
	return text.String()
}

// ShellWords quotes each word for sh.
func ShellWords(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}

var conninfoEscaper = strings.NewReplacer(`\`, `\\`, `'`, `\'`)

// ConninfoValue quotes a value of libpq's connection string.
func ConninfoValue(text string) string { return "'" + conninfoEscaper.Replace(text) + "'" }

var passfileEscaper = strings.NewReplacer(`\`, `\\`, `:`, `\:`)

// PassfileLine ends a line in a password file of libpq or pgpool.
func PassfileLine(user, password string) string {
	return passfileEscaper.Replace(user) + ":" + passfileEscaper.Replace(password) + "\n"
}

// Files maps paths to contents.
type Files map[string]string

// Write replaces each file that differs, atomically and readable by its owner alone.
func (f Files) Write() (changed bool, err error) {
	for path, content := range f {
		written, err := write(path, content)
		if changed = changed || written; err != nil {
			return changed, err
		}
	}
	return changed, nil
}
