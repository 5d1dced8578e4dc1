package cli

import (
	"context"
	"strings"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/base/secret"
)

func (a *app) presetCode() secret.Value {
	return secret.New(strings.TrimSpace(strings.TrimPrefix(a.env.Get(host.AccessCodeVar), "\ufeff")))
}

// readCode returns the code or invite from its variable, a hidden prompt or
// standard input. It is never an argument, which other users could see.
func (a *app) readCode(ctx context.Context, what string) (secret.Value, error) {
	if code := a.presetCode(); !code.IsZero() {
		return code, nil
	}
	code, err := a.ui.Secret(ctx, "Paste your "+what+" (it stays hidden)")
	if err == nil && code.IsZero() {
		err = fault.Usage.Errorf("no %s was given", what).
			Hint("paste it at the prompt, pipe it in, or set %s", host.AccessCodeVar)
	}
	return code, err
}
