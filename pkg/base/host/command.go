package host

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"time"
)

// Command prepares a child process: no shell, e's PATH and folder, and none of
// ccp's secret variables. When ctx ends, so do the child and its own children.
func (e Env) Command(ctx context.Context, argv ...string) (*exec.Cmd, error) {
	if len(argv) == 0 {
		return nil, errors.New("the command is empty")
	}
	path, ok := e.Abs(argv[0]), true
	if filepath.Base(argv[0]) == argv[0] {
		path, ok = e.LookPath(argv[0])
	}
	if !ok {
		return nil, fmt.Errorf("%s is not on PATH: %w", argv[0], exec.ErrNotFound)
	}
	cmd := exec.CommandContext(ctx, path, argv[1:]...)
	cmd.Env, cmd.Dir = e.ChildVars(), e.Dir
	cmd.WaitDelay = time.Second // a grandchild may keep the pipes open
	return cmd, adapt(cmd)
}

// A Capture keeps the start of a child's output and drops the rest.
type Capture struct {
	Limit int
	data  []byte
}

func (c *Capture) Write(p []byte) (int, error) {
	c.data = append(c.data, p[:min(len(p), c.Limit-len(c.data))]...)
	return len(p), nil
}

func (c *Capture) String() string { return string(c.data) }
