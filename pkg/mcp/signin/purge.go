package signin

import (
	"context"
	"encoding/json"
	"io/fs"
	"os"
	"sync"
	"time"
)

// Purge forgets every sign-in. It asks the issuers to revoke them, and waits only
// briefly for those or the keyring.
func (s *Store) Purge(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	dir := os.DirFS(s.dir)
	files, _ := fs.Glob(dir, "server-*.json") // the pattern is sound
	var wg sync.WaitGroup
	for _, file := range files {
		var e envelope
		if data, err := fs.ReadFile(dir, file); err == nil && json.Unmarshal(data, &e) == nil {
			wg.Go(func() { _, _ = s.Logout(ctx, e.Status.Name) }) // its file goes either way
		}
	}
	wg.Wait()
	return os.RemoveAll(s.dir)
}
