package signin

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"ccp/pkg/base/safefile"
)

// LogoutAll ends every sign-in, ahead of a purge. It asks the issuers to revoke them, and
// waits only briefly for those or the keyring.
func (s *Store) LogoutAll(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	files, _ := fs.Glob(os.DirFS(s.dir), "server-*.json") // The pattern is valid.
	var wg sync.WaitGroup
	for _, file := range files {
		var e envelope
		if safefile.LoadState(filepath.Join(s.dir, file), format, &e) == nil {
			wg.Go(func() { _, _ = s.Logout(ctx, e.Status.Name) }) // Its file is removed either way.
		}
	}
	wg.Wait()
}
