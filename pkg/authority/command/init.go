package command

import (
	"cmp"
	"context"
	"os"

	"github.com/spf13/cobra"

	"ccp/pkg/authority"
	"ccp/pkg/authority/store"
	"ccp/pkg/base/fault"
	"ccp/pkg/frost"
)

type initResult struct {
	Dir          string       `json:"dir"`
	URL          string       `json:"url"`
	TrustRoot    frost.Digest `json:"trust_root"`
	SigningKeyID frost.KeyID  `json:"publisher_key_id"`
	ReceiptKeyID frost.KeyID  `json:"receipt_key_id"`
	KeyFile      string       `json:"key_file"`
	TokenFile    string       `json:"operator_token_file"`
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
	cmd.Flags().StringVar(&keyFile, "key", "",
		"write the signing key to `FILE`, outside --dir (default: in your config folder)")
	return cmd
}

func (a *app) init(ctx context.Context, url, keyFlag string) error {
	url, err := frost.ParseServerURL(url)
	if err != nil {
		return fault.Usage.Wrap(err).Hint("--url is the address that hosts will use: https, or http on loopback")
	}
	at, err := a.location()
	if err := cmp.Or(a.checkLocal(), err); err != nil {
		return err
	}
	root, begun := a.unfinishedInit(ctx, url, keyFlag)
	if !begun {
		if root, err = a.makeAuthority(ctx, at, url, keyFlag); err != nil {
			return err
		}
	}
	keyFile, err := a.keyPath(keyFlag, root.Digest())
	if err != nil {
		return err
	}
	if err := a.finishInit(ctx, root, keyFile); err != nil {
		return fault.Failed.Errorf("the authority is made, but its signing key is still in %s: %w",
			initKeyPath(keyFile, root.Digest()), err).
			Hint("run the same command again to finish")
	}
	r := initResult{
		at.String(), url, root.Digest(), root.SigningKey.ID(), root.ReceiptKey.ID(), keyFile, tokenPath(keyFile),
	}
	a.ui.Result(r)
	a.ui.Printf("Made an authority for %s in %s\n", r.URL, r.Dir)
	a.ui.Printf("  trust root      %s\n", r.TrustRoot)
	a.ui.Printf("  signing key     %s, in %s\n", r.SigningKeyID, r.KeyFile)
	a.ui.Printf("  operator token  in %s\n", r.TokenFile)
	a.ui.Printf("Back up the signing key and keep it off the server: only the commands that sign read it.\n")
	a.ui.Printf("Next: 'ccpd publish BUNDLE_DIR', 'ccpd serve' and 'ccpd invite NAME'.\n")
	return nil
}

// initKeyPath is where the signing key is kept until init has finished. It is named for the
// authority, so that no run takes another's key for its own.
func initKeyPath(keyFile string, authority frost.Digest) string {
	return pendingPath(keyFile + "." + authority.Short())
}

func (a *app) makeAuthority(ctx context.Context, at store.Location, url, keyFlag string) (frost.Root, error) {
	dir, dirErr := a.dir()
	// Any authority's default file will do to check the folder, before anything is made.
	planned, err := a.keyPath(keyFlag, frost.Digest{})
	if err := cmp.Or(dirErr, err); err != nil {
		return frost.Root{}, err
	}
	const fix = "name another file with --key"
	if err := cmp.Or(checkNewSecretPath("signing key", planned, dir, fix),
		checkNewSecretPath("operator token", tokenPath(planned), dir, fix)); err != nil {
		return frost.Root{}, err
	}
	var held string
	root, err := authority.Init(ctx, at, url, func(id frost.Digest, key *frost.PrivateKey) error {
		path, err := a.keyPath(keyFlag, id)
		if err != nil {
			return err
		}
		held = initKeyPath(path, id)
		return writeSecret(held, key.Export())
	})
	if err != nil && held != "" && fault.CodeOf(err) == fault.Usage {
		_ = os.Remove(held) // another init made the authority, so this key is unused
	}
	return root, err
}

// unfinishedInit returns the root of an authority for url whose init was cut short.
func (a *app) unfinishedInit(ctx context.Context, url, keyFlag string) (root frost.Root, begun bool) {
	service, err := a.open(ctx)
	if err != nil {
		return root, false
	}
	defer service.Close()
	chain, err := service.Trust(ctx)
	if err != nil || service.URL() != url {
		return root, false
	}
	root = chain.Roots[0]
	keyFile, err := a.keyPath(keyFlag, root.Digest())
	return root, err == nil && holds(initKeyPath(keyFile, root.Digest()), root)
}

func holds(keyFile string, root frost.Root) bool {
	key, err := readKey(keyFile)
	return err == nil && key.Public() == root.SigningKey
}

// finishInit does whichever of the last steps are not done.
func (a *app) finishInit(ctx context.Context, root frost.Root, keyFile string) error {
	if _, err := os.Lstat(tokenPath(keyFile)); err != nil {
		if err := a.newOperatorToken(ctx, tokenPath(keyFile)); err != nil {
			return err
		}
	}
	held := initKeyPath(keyFile, root.Digest())
	if holds(keyFile, root) {
		return os.Remove(held)
	}
	return renameIfAbsent(held, keyFile)
}
