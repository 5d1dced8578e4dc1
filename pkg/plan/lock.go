package plan

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/safefile"
)

// A Lock is the way an agent guards a file.
type Lock string

// The locks. With none, only the comparison before the rename guards a file.
const (
	DirLock  Lock = "dir"   // a folder, abandoned once its time is old
	PIDLock  Lock = "pid"   // a JSON file, abandoned once its process is gone
	FileLock Lock = "flock" // an advisory lock
)

func (f File) lockPath() string { return cmp.Or(f.LockPath, f.Path+".lock") }

func (f File) lock(ctx context.Context) (unlock func(), err error) {
	path, expiry := f.lockPath(), cmp.Or(f.LockExpiry, 10*time.Second)
	try := tryDirLock
	switch f.Lock {
	case "":
		return func() {}, nil
	case FileLock:
		return safefile.Lock(ctx, path)
	case PIDLock:
		try = tryPIDLock
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	// The wait outlasts a lock that was abandoned just now.
	for deadline := time.Now().Add(expiry + 2*time.Second); time.Now().Before(deadline); {
		if unlock, err = try(path, expiry); !errors.Is(err, fs.ErrExist) {
			return unlock, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(20 * time.Millisecond):
		}
	}
	return nil, fault.Usage.Errorf("the agent is holding its lock, %s", path).
		Hint("let it finish or quit it, then run this again")
}

func expired(path string, expiry time.Duration) bool {
	info, err := os.Stat(path)
	return err == nil && time.Since(info.ModTime()) > expiry
}

func tryDirLock(path string, expiry time.Duration) (func(), error) {
	if expired(path, expiry) {
		_ = os.Remove(path)
	}
	if err := os.Mkdir(path, 0o700); err != nil {
		return nil, err
	}
	released := make(chan struct{})
	go func() {
		for {
			select {
			case <-released:
				return
			case now := <-time.After(expiry / 4):
				_ = os.Chtimes(path, now, now)
			}
		}
	}()
	return func() {
		close(released)
		_ = os.Remove(path)
	}, nil
}

type pidLock struct {
	PID       int       `json:"pid"`
	CreatedAt time.Time `json:"createdAt"`
}

func tryPIDLock(path string, expiry time.Duration) (func(), error) {
	if data, err := os.ReadFile(path); err == nil {
		var holder pidLock
		// A file with no process in it may be one that its holder is still writing.
		_ = json.Unmarshal(data, &holder)
		if holder.PID == 0 && expired(path, expiry) || holder.PID != 0 && !safefile.Alive(holder.PID) {
			_ = os.Remove(path)
		}
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, safefile.Private)
	if err != nil {
		return nil, err
	}
	unlock := func() { _ = os.Remove(path) }
	if err := errors.Join(json.NewEncoder(f).Encode(pidLock{os.Getpid(), time.Now().UTC()}), f.Close()); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}
