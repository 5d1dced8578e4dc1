// Package signin gets, keeps and renews the tokens of MCP servers: OAuth as the
// MCP specification has it, or a static token. A sign-in belongs to one name and
// one URL, and is encrypted with a key that the system keyring holds.
package signin

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/base/safefile"
	"ccp/pkg/base/secret"
	"ccp/pkg/home"
	"ccp/pkg/home/keystore"
)

const (
	format  = 2
	keyName = "signin-key"
)

// ErrNone means that no sign-in is stored under a name.
var ErrNone = errors.New("has no sign-in")

// A Kind is what a server wants from its clients.
type Kind string

// The kinds.
const (
	None  Kind = "none"
	Token Kind = "token"
	OAuth Kind = "oauth"
)

// A Status is what can be known of a sign-in without its secrets.
type Status struct {
	Name       string    `json:"name"`
	URL        string    `json:"url"`
	Kind       Kind      `json:"kind"`
	Issuer     string    `json:"issuer,omitempty"`
	Scopes     []string  `json:"scopes,omitempty"` // as the issuer gave them
	Expires    time.Time `json:"expires,omitzero"` // of the access token; zero if unknown
	CanRefresh bool      `json:"can_refresh"`
	Ended      bool      `json:"ended,omitempty"` // the issuer has refused to renew it
}

// Expired reports whether only a new login can help.
func (s Status) Expired() bool {
	return s.Ended || !s.CanRefresh && !s.Expires.IsZero() && time.Now().After(s.Expires)
}

// A session is a sign-in, decrypted.
type session struct {
	Status `json:"-"`

	Access     string    `json:"access"`
	Refresh    string    `json:"refresh,omitempty"`
	RenewAt    time.Time `json:"renew_at,omitzero"`
	Asked      []string  `json:"asked,omitempty"`
	Resource   string    `json:"resource,omitempty"`
	TokenURL   string    `json:"token_url,omitempty"`
	Revocation string    `json:"revocation_url,omitempty"`
	Client     client    `json:"client,omitzero"`
	provider
}

// A provider is how an issuer departs from the specification.
type provider struct {
	FoundAt          string `json:"found_at,omitempty"`      // where its metadata was, if that is not its name
	ChosenIssuer     string `json:"chosen_issuer,omitempty"` // as in Options, for the next login
	Audience         string `json:"audience,omitempty"`
	ResourceInScopes bool   `json:"resource_in_scopes,omitempty"`
}

// An envelope is a stored file. Its status is in the clear, and authenticated
// with the sealed part, so an edited name or URL makes the tokens unreadable.
type envelope struct {
	Status Status `json:"status"`
	Sealed []byte `json:"sealed"`
}

// A Store holds the sign-ins of one CCP_HOME. Goroutines and processes may share it.
type Store struct {
	env       host.Env
	transport http.RoundTripper
	dir       string
	secrets   *keystore.Store
	key       atomic.Pointer[cipher.AEAD] // as last read
}

// Open returns the store of env's CCP_HOME. It touches nothing. A nil transport
// is the real network.
func Open(env host.Env, transport http.RoundTripper) (*Store, error) {
	ccpHome, err := env.CCPHome()
	if err != nil {
		return nil, err
	}
	secrets, err := keystore.New(env)
	return &Store{env: env, transport: transport, dir: home.SignIns.In(ccpHome), secrets: secrets}, err
}

// file names a file by digest, since names come from outside and file systems fold case.
func (s *Store) file(kind, name string) string {
	sum := sha256.Sum256([]byte(name))
	return filepath.Join(s.dir, fmt.Sprintf("%s-%x.json", kind, sum[:12]))
}

func (s *Store) serverFile(name string) string { return s.file("server", name) }

// lock guards one name's sign-in. It is taken before lockKey.
func (s *Store) lock(ctx context.Context, name string) (unlock func(), err error) {
	return safefile.Lock(ctx, s.serverFile(name)+".lock")
}

// lockKey guards the making and deleting of the key.
func (s *Store) lockKey(ctx context.Context) (unlock func(), err error) {
	return safefile.Lock(ctx, filepath.Join(s.dir, "key.lock"))
}

// Status describes a sign-in, or fails with [ErrNone]. It uses neither keyring
// nor network.
func (s *Store) Status(name string) (Status, error) {
	var e envelope
	err := safefile.LoadState(s.serverFile(name), format, &e)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%s %w", name, ErrNone)
	}
	return e.Status, err
}

// readKey fetches the key. Only a caller that has lockKey may create it.
func (s *Store) readKey(ctx context.Context, create bool) (cipher.AEAD, error) {
	text, err := s.secrets.Get(ctx, keyName)
	if create && (errors.Is(err, keystore.ErrNotFound) || errors.Is(err, safefile.ErrCorrupt)) {
		text = secret.New(rand.Text() + rand.Text())
		_, err = s.secrets.Set(ctx, keyName, text)
	}
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256([]byte(text.Reveal()))
	block, _ := aes.NewCipher(sum[:]) // The size is right.
	key, err := cipher.NewGCMWithRandomNonce(block)
	if err == nil {
		s.key.Store(&key)
	}
	return key, err
}

// seal writes v durably, with the key that was last read.
func (s *Store) seal(path string, version int, status Status, v any) error {
	plain, err := json.Marshal(v)
	if err != nil {
		return err
	}
	bound, err := json.Marshal(status)
	if err != nil {
		return err
	}
	return safefile.SaveState(path, version, envelope{status, (*s.key.Load()).Seal(nil, nil, plain, bound)})
}

func (s *Store) unseal(ctx context.Context, path string, v any) (Status, error) {
	var e envelope
	if err := safefile.LoadState(path, format, &e); err != nil {
		return Status{}, err
	}
	bound, _ := json.Marshal(e.Status) // It came from JSON.
	opens := func(key cipher.AEAD) bool {
		plain, err := key.Open(nil, nil, e.Sealed, bound)
		return err == nil && json.Unmarshal(plain, v) == nil
	}
	if key := s.key.Load(); key != nil && opens(*key) {
		return e.Status, nil
	}
	key, err := s.readKey(ctx, false)
	if err == nil && !opens(key) {
		err = fmt.Errorf("%s %w, or was made with another key", path, safefile.ErrCorrupt)
	}
	return e.Status, err
}

// load returns the sign-in for exactly this name and URL. It opens the keyring
// only if there is one.
func (s *Store) load(ctx context.Context, name, url string) (*session, error) {
	status, err := s.Status(name)
	if err != nil {
		return nil, err
	}
	in := &session{Status: status}
	if status.URL == url {
		if in.Status, err = s.unseal(ctx, s.serverFile(name), in); err != nil {
			return nil, err
		}
	}
	if in.Name != name || in.URL != url {
		return nil, fmt.Errorf("%s %w for this URL, only one for another", name, ErrNone)
	}
	return in, nil
}

// save writes the oldest format that holds a sign-in, since gates that started before an
// upgrade share the file.
func (s *Store) save(in *session) error {
	version := format
	if in.provider == (provider{}) {
		version = 1
	}
	return s.seal(s.serverFile(in.Name), version, in.Status, in)
}

// withKey runs do with name's lock and a key that exists.
func (s *Store) withKey(ctx context.Context, name string, do func() error) error {
	unlock, err := s.lock(ctx, name)
	if err != nil {
		return err
	}
	defer unlock()
	unlockKey, err := s.lockKey(ctx)
	if err != nil {
		return err
	}
	defer unlockKey()
	if _, err := s.Status(name); err != nil && !errors.Is(err, ErrNone) && !errors.Is(err, safefile.ErrCorrupt) {
		return err // A file of a later format, for one, must not be replaced.
	}
	if _, err := s.readKey(ctx, true); err != nil {
		return err
	}
	return do()
}

// SetToken stores a static bearer token, with the protection of an OAuth one.
func (s *Store) SetToken(ctx context.Context, name, url string, token secret.Value) (Result, error) {
	if _, err := parseEndpoint(url); err != nil {
		return Result{}, err
	}
	text := strings.TrimPrefix(token.Reveal(), "Bearer ")
	if !sendable(text) {
		return Result{}, fault.Usage.Errorf("the token is empty, or holds a space or a control character").
			Hint("give the token alone, on one line")
	}
	in := &session{Status: Status{Name: name, URL: url, Kind: Token}, Access: text}
	return s.replace(ctx, in)
}

func sendable(token string) bool {
	return token != "" && httpguts.ValidHeaderFieldValue(token) && !strings.ContainsAny(token, " \t")
}

// Logout forgets a sign-in, if there is one, and asks its issuer to revoke it. An
// issuer or keyring that fails does not keep it stored: revoked is then false, as
// it is where revoking is impossible or could end another sign-in. The key goes with
// the last sign-in.
func (s *Store) Logout(ctx context.Context, name string) (revoked bool, err error) {
	return s.logout(ctx, name, s.revokeUnlessShared)
}

func (s *Store) logout(
	ctx context.Context, name string, revoke func(context.Context, *session) bool,
) (revoked bool, err error) {
	if _, err := s.Status(name); errors.Is(err, ErrNone) {
		return false, nil
	}
	unlock, err := s.lock(ctx, name)
	if err != nil {
		return false, err
	}
	defer unlock()
	if status, _ := s.Status(name); status.Kind == OAuth && revoke != nil {
		if in, err := s.load(ctx, name, status.URL); err == nil {
			revoked = revoke(ctx, in)
		}
	}
	if ctx.Err() != nil {
		return revoked, ctx.Err()
	}
	if err := os.Remove(s.serverFile(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return revoked, err
	}
	s.dropUnusedKey(ctx)
	return revoked, nil
}

// dropUnusedKey ignores failure: what it leaves gives access to nothing.
func (s *Store) dropUnusedKey(ctx context.Context) {
	unlock, err := s.lockKey(ctx)
	if err != nil {
		return
	}
	defer unlock()
	dir := os.DirFS(s.dir)
	if servers, _ := fs.Glob(dir, "server-*.json"); len(servers) > 0 {
		return
	}
	clients, _ := fs.Glob(dir, "client-*.json")
	for _, name := range clients {
		_ = os.Remove(filepath.Join(s.dir, name))
	}
	_ = s.secrets.Delete(ctx, keyName)
}
