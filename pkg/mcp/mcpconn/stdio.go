package mcpconn

import (
	"context"
	"os/exec"
)

// command prepares the process of a stdio server.
func (d Dialer) command(ctx context.Context, t Target) (*exec.Cmd, error) {
	env := d.Env
	for name, value := range t.Env {
		env = env.With(name + "=" + value.Reveal())
	}
	if t.Dir != "" {
		env.Dir = env.Abs(t.Dir)
	}
	cmd, err := env.Command(ctx, t.Command...)
	if err != nil {
		return nil, t.cannotStart(err)
	}
	return cmd, nil
}

func (t Target) cannotStart(err error) error {
	return t.fail(&Error{Stage: Network, Said: err.Error()}, "the server's program cannot start").Hint("install it, or correct the entry's command")
}
