package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"ccp/pkg/authority"
	"ccp/pkg/authority/publish"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/frost"
)

type rotateOptions struct {
	signing, receipt           bool
	keyFile, newKeyFile, trust string
}

type rotateResult struct {
	Sequence     int64            `json:"sequence"`
	TrustRoot    frost.Digest     `json:"trust_root"`
	SigningKeyID frost.KeyID      `json:"publisher_key_id"`
	ReceiptKeyID frost.KeyID      `json:"receipt_key_id"`
	KeyFile      string           `json:"key_file,omitempty"`
	Versions     map[string]int64 `json:"versions,omitempty"` // signed again, by channel
}

func (a *app) rotateCommand() *cobra.Command {
	var o rotateOptions
	cmd := &cobra.Command{
		Use:   "rotate",
		Short: "Replace the signing key and the receipt key; hosts follow by themselves",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !o.signing && !o.receipt {
				o.signing, o.receipt = true, true
			} else if !o.signing && o.newKeyFile != "" {
				return fault.Usage.Errorf("--new-key is for a new signing key, and --receipt alone makes none").
					Hint("add --publisher")
			}
			return a.operate(cmd.Context(), func(op authority.Operator) error { return a.rotate(cmd.Context(), op, o) })
		},
	}
	cmd.Flags().BoolVar(&o.signing, "publisher", false, "replace the signing key (default: both keys)")
	cmd.Flags().BoolVar(&o.receipt, "receipt", false, "replace the receipt key (default: both keys)")
	keyFlag(cmd, &o.keyFile)
	cmd.Flags().StringVar(&o.newKeyFile, "new-key", "",
		"write the new signing key to `FILE` (default: in the old one's place, which is kept beside it)")
	cmd.Flags().StringVar(&o.trust, "trust", "", "give a restored server the later trust roots in `FILE`, a saved "+
		frost.PathTrust+" (default: the copy beside the key)")
	return cmd
}

func (a *app) rotate(ctx context.Context, op authority.Operator, o rotateOptions) error {
	k, err := a.loadSigningKey(ctx, op, o.keyFile)
	if err != nil {
		return err
	} else if k.finished {
		return a.printRotation(k.served, k.path, nil)
	}
	if o.trust != "" {
		if k.known, err = readChain(a.env.Abs(o.trust)); err != nil {
			return fault.Usage.Errorf("--trust: %w", err)
		}
	}
	newKey, newPath := k.key, ""
	if o.signing {
		if newKey, newPath, err = a.nextKey(k, o.newKeyFile); err != nil {
			return err
		} else if newKey.Public() == k.served.Roots[len(k.served.Roots)-1].SigningKey {
			a.saveChain(newPath, k.served)
			return a.printRotation(k.served, newPath, nil) // an earlier run rotated, and its reply was lost
		}
	}
	r, err := publish.PrepareRotation(ctx, op, publish.RotateOptions{
		Key: k.key, NewKey: newKey, Receipt: o.receipt, Known: k.known, Now: time.Now(),
	})
	if err != nil {
		return err
	}
	// The new key is saved before any host can depend on it, and is never deleted.
	if _, err := os.Lstat(newPath); o.signing && err != nil {
		if err := writeSecret(newPath, newKey.Export()); err != nil {
			return fault.Usage.Wrap(err).Hint("nothing was rotated; name a file that can be written with --new-key")
		}
	}
	if err := op.Rotate(ctx, r.Rotation); err != nil {
		if o.signing && !isRefusal(err) {
			return fault.CodeOf(err).Wrap(err).
				Hint("the rotation may have been made: keep %s, and run the same command again to finish it", newPath)
		}
		return err
	}
	if o.signing && o.newKeyFile == "" {
		if err := k.takeNext(); err != nil {
			return fmt.Errorf("the keys are rotated, and the new signing key is still in %s: %w", newPath, err)
		}
		newPath = k.path
	}
	a.saveChain(cmp.Or(newPath, k.path), r.Trust.Chain())
	return a.printRotation(r.Trust.Chain(), newPath, r.Manifests)
}

// nextKey returns the key to rotate to and its file. A key that is there
// already is from a run that did not finish, and may be in force.
func (a *app) nextKey(k *signingKey, flag string) (*frost.PrivateKey, string, error) {
	const fix = "name another file with --new-key"
	path := k.nextPath()
	if flag != "" {
		path = a.env.Abs(flag)
	} else if k.fromVariable {
		return nil, "", fault.Usage.Errorf("the signing key comes from %s, so there is no file to write the new one to",
			host.SigningKeyVar).Hint("name a file for it with --new-key")
	}
	if a.server() == "" {
		dir, err := a.dir()
		if err := cmp.Or(err, checkOutside("signing key", path, dir, fix)); err != nil {
			return nil, "", err
		}
	}
	key, err := readKey(path)
	if errors.Is(err, fs.ErrNotExist) {
		return frost.NewKey(), path, nil
	}
	retired := func(r frost.Root) bool { return r.SigningKey == key.Public() }
	if err != nil || key.Public() == k.key.Public() || !retired(k.served.Roots[len(k.served.Roots)-1]) &&
		slices.ContainsFunc(slices.Concat(k.served.Roots, k.known.Roots), retired) {
		return nil, "", cmp.Or(checkAbsent("signing key", path, fix), err)
	}
	return key, path, nil
}

func (a *app) printRotation(chain frost.Chain, keyFile string, signed []frost.Manifest) error {
	root := chain.Roots[len(chain.Roots)-1]
	r := rotateResult{
		root.Sequence, root.Digest(), root.SigningKey.ID(), root.ReceiptKey.ID(), keyFile, map[string]int64{},
	}
	a.ui.Printf("Rotated to trust root %d, %s\n  signing key  %s\n  receipt key  %s\n", r.Sequence, r.TrustRoot,
		r.SigningKeyID, r.ReceiptKeyID)
	for _, m := range signed {
		r.Versions[m.Channel] = m.Version
		a.ui.Printf("Signed version %d of channel %s again, as version %d.\n", m.Version-1, m.Channel, m.Version)
	}
	if keyFile != "" {
		a.ui.Printf("The new signing key is in %s. Back it up, and give it to whatever publishes.\n", keyFile)
	}
	a.ui.Printf("Hosts follow at their next pull or attestation. Make a new backup with 'ccpd backup FILE'.\n")
	a.ui.Result(r)
	return nil
}
