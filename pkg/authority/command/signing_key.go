package command

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"ccp/pkg/authority"
	"ccp/pkg/authority/publish"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/base/safefile"
	"ccp/pkg/frost"
)

// A signingKey is the signing key on the admin's side, and what is kept beside it.
type signingKey struct {
	key          *frost.PrivateKey
	path         string // its file or, when fromVariable, the default one
	fromVariable bool
	served       frost.Chain // the server's, not yet checked against the key
	known        frost.Chain // as the last rotation from here left it, if any
	finished     bool        // a rotation whose reply was lost has just been completed
}

func keyFlag(cmd *cobra.Command, file *string) {
	cmd.Flags().StringVar(file, "key", "", "read the signing key from `FILE` (default: the value of $"+
		host.SigningKeyVar+", or where init wrote it)")
}

func (a *app) loadSigningKey(ctx context.Context, op authority.Operator, flag string) (k *signingKey, err error) {
	const hint = "name the file that 'ccpd init' or 'ccpd rotate' wrote with --key, or set " + host.SigningKeyVar +
		" to its content"
	k = &signingKey{fromVariable: flag == "" && a.env.Get(host.SigningKeyVar) != ""}
	if k.served, err = op.Trust(ctx); err != nil {
		return nil, err
	} else if len(k.served.Roots) == 0 {
		return nil, fault.Refused.Errorf("the server has no trust root")
	}
	// A job that has the key in a variable may have no config folder.
	if k.path, err = a.keyPath(flag, k.served.Roots[0].Digest()); err != nil && !k.fromVariable {
		return nil, err
	}
	k.known, _ = readChain(chainPath(k.path)) // there is none before the first rotation
	if k.fromVariable {
		if k.key, err = frost.ParseKey(a.env.Get(host.SigningKeyVar)); err != nil {
			return nil, fault.Usage.Errorf("%s: %w", host.SigningKeyVar, err).Hint(hint)
		}
		return k, nil
	}
	if k.key, err = readKey(k.path); errors.Is(err, fs.ErrNotExist) {
		return nil, fault.Usage.Errorf("there is no signing key at %s", k.path).Hint(hint)
	} else if err != nil {
		return nil, fault.Usage.Wrap(err).Hint(hint)
	}
	next, err := readKey(k.nextPath())
	if err != nil {
		return k, nil //nolint:nilerr // no rotation is under way
	}
	if trust, err := frost.VerifyTrustKey(k.served, k.key.ID()); err == nil && trust.Root().
		SigningKey == next.Public() {
		if err := k.takeNext(); err != nil {
			return nil, err
		}
		k.key, k.finished = next, true
		a.saveChain(k.path, k.served)
		a.ui.Notef("An earlier rotation had gone through: its key is now in %s.", k.path)
	}
	return k, nil
}

// keyToSignWith loads the signing key for any command but rotate, which is the one that mends a
// server that a restore took back to earlier keys.
func (a *app) keyToSignWith(ctx context.Context, op authority.Operator, flag string) (*frost.PrivateKey, error) {
	k, err := a.loadSigningKey(ctx, op, flag)
	if err != nil {
		return nil, err
	}
	if publish.Behind(k.served, k.known) {
		return nil, fault.Refused.Errorf("the server is at trust root %d, and was at %d: hosts that followed will "+
			"refuse what it signs", len(k.served.Roots), len(k.known.Roots)).
			Hint("if it was restored from a backup, 'ccpd rotate' gives it the later roots; then run this again")
	}
	return k.key, nil
}

// nextPath holds a new key until the server is known to have taken it.
func (k *signingKey) nextPath() string { return k.path + ".next" }

// takeNext moves the next key into place, once the old one has a file of its own.
func (k *signingKey) takeNext() error {
	if err := safefile.Write(k.path+".retired-"+k.key.ID().String()[:8], []byte(k.key.Export()+"\n"),
		safefile.Private); err != nil {
		return err
	}
	next, err := os.ReadFile(k.nextPath())
	if err != nil {
		return err
	}
	// A rename would replace a symbolic link, and leave the old key in the link's target.
	if err := safefile.Write(k.path, next, safefile.Private); err != nil {
		return err
	}
	return os.Remove(k.nextPath())
}

func chainPath(keyPath string) string { return strings.TrimSuffix(keyPath, ".key") + ".trust.json" }

func readChain(path string) (chain frost.Chain, err error) {
	text, err := readText(path, frost.MaxSmallBytes)
	if err != nil {
		return chain, err
	} else if err := frost.Decode([]byte(text), &chain); err != nil {
		return frost.Chain{}, err
	}
	trust, err := chain.SelfVerify()
	return trust.Chain(), err
}

// saveChain keeps the roots beside the key, for a server that is restored from
// an older backup.
func (a *app) saveChain(keyPath string, chain frost.Chain) {
	if keyPath == "" {
		return
	}
	data, err := json.Marshal(chain)
	if err == nil {
		err = safefile.Write(chainPath(keyPath), data, safefile.Private)
	}
	if err != nil {
		a.ui.Warnf("no copy of the trust roots is kept beside the key: %v", err)
	}
}
