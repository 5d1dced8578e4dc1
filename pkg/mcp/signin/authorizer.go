package signin

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/secret"
	"ccp/pkg/home/keystore"
	"ccp/pkg/mcp/mcpconn"
)

const (
	// backOff is how long a failed keyring or early refresh is left alone.
	backOff = 15 * time.Second
	// remembered is how many secrets are kept for redaction.
	remembered = 12
)

// An Authorizer is the mcpconn.Authorizer of one sign-in. It follows the stored
// file, so it sees a login, refresh or logout by any process at its next use, and
// opens the keyring only when it lacks the key. It never asks the user anything.
type Authorizer struct {
	store           *Store
	name, url, file string
	known           atomic.Pointer[[]secret.Value]

	mu             sync.Mutex
	seen           fs.FileInfo // of the file as last read; nil if there was none
	current        *session    // nil if there is a problem
	problem        error
	retryAt        time.Time // after a problem or a failed early refresh
	refusedWhenNew string    // a token that was refused though it was new
}

// Authorizer returns the credentials for exactly this name and URL. It touches
// nothing, and gives no token while there is no such sign-in.
func (s *Store) Authorizer(name, url string) *Authorizer {
	return &Authorizer{store: s, name: name, url: url, file: s.serverFile(name)}
}

// Attach gives a gate's upstream the sign-in of that name, unless it is a program
// or brings credentials of its own. The caller runs settle before it exits.
func (s *Store) Attach(name string, upstream *mcpconn.Target) (settle func()) {
	uses := upstream.URL != "" && upstream.Headers["Authorization"].IsZero()
	if uses && len(upstream.Headers) > 0 { // One may be an API key, and no login helps if that is refused.
		status, _ := s.Status(name)
		uses = status.URL == upstream.URL
	}
	if !uses {
		return func() {}
	}
	a := s.Authorizer(name, upstream.URL)
	upstream.Auth = a
	return a.Settle
}

func sameFile(a, b fs.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.ModTime().Equal(b.ModTime()) && a.Size() == b.Size()
}

// reloadIfChanged costs one stat unless the file has changed. The caller holds a.mu.
func (a *Authorizer) reloadIfChanged(ctx context.Context) {
	if info, _ := os.Stat(a.file); !sameFile(info, a.seen) || a.current == nil && time.Now().After(a.retryAt) {
		a.read(ctx)
	}
}

func (a *Authorizer) read(ctx context.Context) {
	a.seen, _ = os.Stat(a.file)
	a.current, a.problem = a.store.load(context.WithoutCancel(ctx), a.name, a.url)
	if a.problem != nil {
		a.retryAt = time.Now().Add(backOff)
		return
	}
	a.retryAt = time.Time{}
	known := append(a.current.secrets(), a.Secrets()...)
	known = known[:min(len(known), remembered)]
	a.known.Store(&known)
}

func (a *Authorizer) refresh(ctx context.Context) error {
	err := a.store.refresh(ctx, a.name, a.url, a.current.Access)
	a.read(ctx)
	return err
}

// Token returns the token to send, refreshed if it is about to expire, or none.
func (a *Authorizer) Token(ctx context.Context) secret.Value {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.reloadIfChanged(ctx)
	// After a failure the old token may still work. If not, Renew says why.
	if a.current != nil && a.current.due() && time.Now().After(a.retryAt) {
		if err := a.refresh(ctx); err != nil {
			a.retryAt = time.Now().Add(backOff)
		}
	}
	if a.current == nil {
		return secret.Value{}
	}
	return secret.New(a.current.Access)
}

// Renew is told that the server refused sent. It returns nil once there is
// another token, and otherwise what the user has to do.
func (a *Authorizer) Renew(ctx context.Context, sent secret.Value, challenge []string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if bearerParams(challenge)["error"] == "insufficient_scope" && !sent.IsZero() {
		return a.explain(challenge)
	}
	a.reloadIfChanged(ctx)
	if in := a.current; in != nil && in.CanRefresh && in.Access == sent.Reveal() && in.Access != a.refusedWhenNew {
		if err := a.refresh(ctx); err != nil && a.current != nil && !a.current.Ended {
			return fault.CodeOf(err).Errorf("the sign-in to %s could not be renewed: %w", a.name, err).
				Hint("if this lasts, run '%s'", LoginCommand(a.name))
		}
	}
	if in := a.current; in != nil && in.Access != "" && in.Access != sent.Reveal() {
		return nil
	}
	return a.explain(challenge)
}

// GiveUp is told that the server refused a renewed token too, which is then not
// refreshed before its time. It returns what the user has to do.
func (a *Authorizer) GiveUp(sent secret.Value, challenge []string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if bearerParams(challenge)["error"] != "insufficient_scope" {
		a.refusedWhenNew = sent.Reveal()
	}
	return a.explain(challenge)
}

func (a *Authorizer) explain(challenge []string) error {
	const hint = "run '%s' in a terminal, then try again"
	command, params := LoginCommand(a.name), bearerParams(challenge)
	switch in := a.current; {
	case errors.Is(a.problem, keystore.ErrLocked):
		return fault.Failed.Errorf("the sign-in to %s cannot be read: %w", a.name, a.problem).
			Hint("then reconnect the server, or run '%s'", command)
	case in == nil:
		return fault.Failed.Wrap(cmp.Or(a.problem, ErrNone)).Hint(hint, command)
	case in.Expired():
		return fault.Failed.Errorf("the sign-in to %s has expired or was revoked", a.name).Hint(hint, command)
	case params["error"] == "insufficient_scope" && in.Kind == OAuth:
		needed := slices.DeleteFunc(strings.Fields(params["scope"]), func(s string) bool { return !plainWord(s) })
		if len(needed) == 0 {
			command += " --write"
		}
		for _, scope := range needed[:min(len(needed), 20)] {
			command += " --scope " + scope
		}
		return fault.Failed.Errorf("the sign-in to %s lacks a scope that this needs", a.name).
			Hint("if you want to allow that, "+hint, command)
	}
	return fault.Failed.Errorf("%s does not accept its sign-in", a.name).Hint(hint, command)
}

// Wait returns true when the stored sign-in is no longer the one last used, or
// false when ctx ends.
func (a *Authorizer) Wait(ctx context.Context) bool {
	a.mu.Lock()
	seen := a.seen
	a.mu.Unlock()
	for {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(500 * time.Millisecond):
		}
		if info, _ := os.Stat(a.file); !sameFile(info, seen) {
			return true
		}
	}
}

// Secrets returns the latest tokens, for redaction.
func (a *Authorizer) Secrets() []secret.Value {
	if known := a.known.Load(); known != nil {
		return *known
	}
	return nil
}

// Settle waits for a refresh that is under way. A process that exits before then
// would lose the sign-in.
func (a *Authorizer) Settle() {
	a.mu.Lock()
	defer a.mu.Unlock()
}
