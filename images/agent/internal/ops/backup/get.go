package backup

import (
	"context"
	"errors"
	"fmt"
	"time"

	"pgkeel/agent/internal/host/conf"
	"pgkeel/agent/internal/host/paths"
)

// getTimeout is short, since a clone can take the place of a repository that hangs.
const getTimeout = 30 * time.Second

// ErrNotArchived says that the repository works, and has no such file.
var ErrNotArchived = errors.New("is not in the archive")

// Get copies a file of WAL from the archive to that path.
func (r Repository) Get(ctx context.Context, name, to string) error {
	ctx, cancel := context.WithTimeout(ctx, getTimeout)
	defer cancel()
	switch _, err := r.run(ctx, "archive-get", "--pg1-path="+paths.Data, name, to); {
	case exitedWith(err, 1):
		return fmt.Errorf("%s %w", name, ErrNotArchived)
	case err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded):
		return fmt.Errorf("%s did not deliver %s within %s", r, name, getTimeout)
	default:
		return err
	}
}

// GetCommand is Get as a restore_command.
func (r Repository) GetCommand() string {
	words := append([]string{"timeout", getTimeout.String(), pgbackrest}, r.arguments("archive-get", "--pg1-path="+paths.Data)...)
	return conf.ShellWords(words...) + ` %f "%p"`
}
