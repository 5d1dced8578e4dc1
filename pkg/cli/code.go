package cli

import (
	"context"
	"strings"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/base/secret"
)

// presetCode returns the code or invite in its variable, if that is set.
func presetCode(env host.Env) secret.Value {
	return secret.New(strings.TrimSpace(strings.TrimPrefix(env.Get(host.AccessCodeVar), "\ufeff")))
}

// readCode returns the code or invite from its variable, a hidden prompt or
// standard input. It is never an argument, which other users could see.
func readCode(ctx context.Context, a *app, what string) (secret.Value, error) {
	if code := presetCode(a.env); !code.IsZero() {
		return code, nil
	}
	code, err := a.ui.Secret(ctx, "Paste your "+what+" (it stays hidden)")
	if err == nil && code.IsZero() {
		err = fault.Usage.Errorf("no %s was given", what).
			Hint("paste it at the prompt, pipe it in, or set %s", host.AccessCodeVar)
	}
	return code, err
}
