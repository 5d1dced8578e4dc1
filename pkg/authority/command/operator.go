package command

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"ccp/pkg/authority"
	"ccp/pkg/authority/remote"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/base/secret"
	"ccp/pkg/frost"
)

const serverVar = "CCPD_SERVER"

// remoteFlags say how to reach an authority on another machine.
type remoteFlags struct{ server, tokenFile string }

func (r *remoteFlags) register(root *cobra.Command) {
	root.PersistentFlags().StringVar(&r.server, "server", "",
		"administer the server at `URL` instead of local data (default $"+serverVar+")")
	root.PersistentFlags().StringVar(&r.tokenFile, "token-file", "",
		"read the token for --server from `FILE` (default: the value of $"+host.OperatorTokenVar+")")
}

// server returns the URL of the server to administer, or "" for local data. A
// flag wins over a variable.
func (a *app) server() string {
	if a.dirFlag != "" || a.databaseFlag != "" {
		return a.remote.server
	}
	return strings.TrimSpace(cmp.Or(a.remote.server, a.env.Get(serverVar)))
}

// checkLocal keeps a command that needs the data itself from acting on the
// default folder when a server was meant.
func (a *app) checkLocal() error {
	if a.server() == "" {
		return nil
	}
	return fault.Usage.Errorf("this command needs the data itself, and --server or %s names a server", serverVar).
		Hint("run it where the data is, with --dir or --database and without --server")
}

func (a *app) operator(ctx context.Context) (authority.Operator, error) {
	if a.server() == "" {
		return a.open(ctx)
	} else if a.dirFlag != "" || a.databaseFlag != "" {
		return nil, fault.Usage.Errorf("--server and --dir or --database both say where the authority is").
			Hint("give one of them")
	}
	url, err := frost.ParseServerURL(a.server())
	if err != nil {
		return nil, fault.Usage.Wrap(err).Hint("--server is the address that hosts use: https, or http on loopback")
	}
	const hint = "name the file that 'ccpd init' wrote with --token-file, or set " + host.OperatorTokenVar
	token := strings.TrimSpace(a.env.Get(host.OperatorTokenVar))
	if a.remote.tokenFile != "" {
		if token, err = readSecret(a.env.Abs(a.remote.tokenFile)); err != nil {
			return nil, fault.Usage.Wrap(err).Hint(hint)
		}
	}
	// The signing key lies beside the token, and must not be sent in its place.
	if !strings.HasPrefix(token, frost.PrefixOperatorToken) && !strings.HasPrefix(token, frost.PrefixSupportToken) ||
		len(strings.Fields(token)) != 1 {
		return nil, fault.Usage.Errorf("--server needs the operator token, one word that starts with %s",
			frost.PrefixOperatorToken).Hint(hint)
	}
	return remote.Dial(url, secret.New(token)), nil
}

// operate runs an admin command against the authority.
func (a *app) operate(ctx context.Context, run func(authority.Operator) error) error {
	op, err := a.operator(ctx)
	if err != nil {
		return err
	}
	defer op.Close()
	return explain(run(op))
}

// isRefusal reports whether err is a refusal by the authority, after which nothing has changed.
func isRefusal(err error) bool {
	_, is := errors.AsType[*frost.Error](err)
	return is
}

const takenHint = "an identity is one machine: choose another name, or pass --replace to hand this one to a new key"

// explain gives an authority's refusal its exit code and next step.
func explain(err error) error {
	refused, ok := errors.AsType[*frost.Error](err)
	if !ok {
		return err
	}
	switch refused.Code {
	case frost.CodeBadRequest, frost.CodeTooLarge, frost.CodeNotFound:
		return fault.Usage.Wrap(err)
	case frost.CodeNoBundle:
		return fault.Usage.Wrap(err).Hint("'ccpd versions' lists the channels")
	case frost.CodeNameTaken:
		return fault.Usage.Wrap(err).Hint(takenHint)
	case frost.CodeTokenUnknown:
		return fault.Refused.Wrap(err).Hint("where the data is, 'ccpd operator-token FILE' makes a new operator token")
	case frost.CodeVersionConflict:
		return fault.Failed.Wrap(err).Hint("another change came first; run the command again to go on top of it")
	}
	return err
}
