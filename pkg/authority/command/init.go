package command

import (
	"cmp"
	"context"
	"os"

	"github.com/spf13/cobra"

	"ccp/pkg/authority"
	"ccp/pkg/fault"
	"ccp/pkg/frost"
)

type initResult struct {
	Dir            string       `json:"dir"`
	URL            string       `json:"url"`
	TrustRoot      frost.Digest `json:"trust_root"`
	PublisherKeyID frost.KeyID  `json:"publisher_key_id"`
	ReceiptKeyID   frost.KeyID  `json:"receipt_key_id"`
	KeyFile        string       `json:"key_file"`
	TokenFile      string       `json:"operator_token_file"`
}

func (a *app) initCommand() *cobra.Command {
	var url, keyFile string
	cmd := &cobra.Command{
		Use:   "init --url URL",
		Short: "Make a new authority: its database, keys and trust root",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return a.init(cmd.Context(), url, keyFile) },
	}
	cmd.Flags().StringVar(&url, "url", "", "the `URL` at which hosts will reach the server: https, or http on loopback")
	cmd.Flags().StringVar(&keyFile, "key", "", "write the publisher key to `FILE`, outside --dir (default: in your config folder)")
	return cmd
}

func (a *app) init(ctx context.Context, url, keyFlag string) error {
	url, err := frost.ParseServerURL(url)
	if err != nil {
		return fault.Usage.Wrap(err).Hint("--url is the address that hosts will use: https, or http on loopback")
	}
	dir, err := a.dir()
	if err != nil {
		return err
	}
	at, err := a.location()
	if err := cmp.Or(a.checkLocal(), err); err != nil {
		return err
	}
	// Any authority's default file will do to check the folder, before anything is made.
	planned, err := a.keyPath(keyFlag, frost.Digest{})
	if err != nil {
		return err
	}
	const fix = "name another file with --key"
	if err := cmp.Or(checkNewSecretPath("publisher key", planned, dir, fix), checkNewSecretPath("operator token", tokenPath(planned), dir, fix)); err != nil {
		return err
	}
	var written string
	root, err := authority.Init(ctx, at, url, func(id frost.Digest, key *frost.PrivateKey) error {
		path, err := a.keyPath(keyFlag, id)
		if err == nil {
			if err = writeSecret(path, key.Export()); err == nil {
				written = path
			}
		}
		return err
	})
	if err != nil {
		if written != "" && fault.CodeOf(err) == fault.Usage {
			_ = os.Remove(written) // another init won the folder, so this key signs for nothing
		}
		return err
	}
	r := initResult{at.String(), url, root.Digest(), root.PublisherKey.ID(), root.ReceiptKey.ID(), written, tokenPath(written)}
	if err := a.newOperatorToken(ctx, r.TokenFile); err != nil {
		return fault.Failed.Errorf("the authority is made, with its publisher key in %s, but has no operator token: %w", written, err).
			Hint("make one with 'ccpd operator-token FILE'")
	}
	a.ui.Result(r)
	a.ui.Printf("Made an authority for %s in %s\n", r.URL, r.Dir)
	a.ui.Printf("  trust root      %s\n", r.TrustRoot)
	a.ui.Printf("  publisher key   %s, in %s\n", r.PublisherKeyID, r.KeyFile)
	a.ui.Printf("  operator token  in %s\n", r.TokenFile)
	a.ui.Printf("Back up the publisher key and keep it off the server: only the commands that sign read it.\n")
	a.ui.Printf("Next: 'ccpd publish BUNDLE_DIR', 'ccpd serve' and 'ccpd invite NAME'.\n")
	return nil
}
