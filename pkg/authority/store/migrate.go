package store

import (
	"context"
	"embed"
	"fmt"
	"io/fs"

	"ccp/pkg/base/fault"
)

// Migrations are numbered from 0001 with no gaps, and never change once released.
//
//go:embed migrations/*.sql
var migrations embed.FS

// migrate applies the migrations that the database lacks, all or none. Processes
// that start together take turns.
func (s *Store) migrate(ctx context.Context) error {
	files, err := fs.Glob(migrations, "migrations/*.sql")
	if err != nil {
		return err
	}
	return s.update(ctx, func(t tx) error {
		if err := t.exclude(lockSchema); err != nil {
			return err
		}
		if _, err := t.Exec(`CREATE TABLE IF NOT EXISTS schema_migrations (version BIGINT PRIMARY KEY)`); err != nil {
			return err
		}
		var version int
		if err := t.row(`SELECT COALESCE(MAX(version), 0) FROM schema_migrations`).Scan(&version); err != nil {
			return err
		}
		if version > len(files) {
			return fault.Failed.Errorf("the database has schema %d, and this release reads up to %d", version,
				len(files)).Hint("upgrade ccpd")
		}
		for ; version < len(files); version++ {
			script, err := migrations.ReadFile(files[version])
			if err != nil {
				return err
			}
			if _, err := t.Exec(string(script)); err != nil {
				return fmt.Errorf("%s: %w", files[version], err)
			}
			if _, err := t.exec(`INSERT INTO schema_migrations (version) VALUES ($1)`, version+1); err != nil {
				return err
			}
		}
		return nil
	})
}
