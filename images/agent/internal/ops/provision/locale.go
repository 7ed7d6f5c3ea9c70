package provision

import (
	"context"
	"errors"
	"fmt"
	"pgkeel/agent/internal/host/session"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"
)

var utf8Suffix = regexp.MustCompile(`(?i)\.utf-?8$`)

// plainLocale makes one word of en_US.UTF-8, en_us.utf8 and en-US.
func plainLocale(locale string) string {
	return strings.ToLower(strings.ReplaceAll(utf8Suffix.ReplaceAllString(locale, ""), "_", "-"))
}

// localeOptions prefers the image's glibc, which sorts as most servers do that a database may come from. ICU has all others.
func localeOptions(ctx context.Context, conn *pgx.Conn, locale string) (string, error) {
	plain := plainLocale(locale)
	if plain == "" || plain == "c" || plain == "posix" {
		return "", nil
	}
	var provider, spelling string
	err := conn.QueryRow(ctx, `
		SELECT collprovider::text, coalesce(colllocale, split_part(collcollate, '.', 1)) FROM pg_collation
		WHERE collnamespace = 'pg_catalog'::regnamespace AND (collprovider = 'i' OR collprovider = 'c' AND collencoding = pg_char_to_encoding('UTF8'))
			AND lower(coalesce(colllocale, translate(split_part(collcollate, '.', 1), '_', '-'))) = $1
		ORDER BY 1 LIMIT 1`, plain).Scan(&provider, &spelling)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return "", fmt.Errorf("locale %q is unknown: give a language and a country in UTF-8, as in en_US.UTF-8 or de-DE", locale)
	case provider == "i":
		return " TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE " + session.Literal(spelling), err
	default:
		return " TEMPLATE template0 LOCALE_PROVIDER libc LOCALE " + session.Literal(spelling+".UTF-8"), err
	}
}

func checkLocale(ctx context.Context, conn *pgx.Conn, database, locale string) error {
	if locale == "" {
		return nil
	}
	var has string
	if err := conn.QueryRow(ctx, `SELECT coalesce(datlocale, datcollate) FROM pg_database WHERE datname = $1`, database).Scan(&has); err != nil {
		return err
	}
	if wanted := plainLocale(locale); plainLocale(has) != wanted && (wanted != "posix" || plainLocale(has) != "c") {
		return fmt.Errorf("it has the locale %s, which PostgreSQL cannot change: set locale to that, or declare a new database and copy the data", has)
	}
	return nil
}
