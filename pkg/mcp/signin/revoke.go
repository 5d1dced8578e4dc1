package signin

import (
	"context"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"ccp/pkg/base/httpx"
	"ccp/pkg/base/safefile"
)

// LogoutAll ends every sign-in, ahead of a purge. It asks the issuers to revoke them, and
// waits only briefly for those or the keyring.
func (s *Store) LogoutAll(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	var wg sync.WaitGroup
	for _, status := range s.all() {
		wg.Go(func() { _, _ = s.logout(ctx, status.Name, s.revoke) }) // Its file is removed either way.
	}
	wg.Wait()
}

// LogoutBy is [Store.Logout] that waits for the issuer and the keyring only until a deadline,
// and then forgets the sign-in without them.
func (s *Store) LogoutBy(ctx context.Context, name string, deadline time.Time) (revoked bool, err error) {
	revoking, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	revoked, err = s.Logout(revoking, name)
	if err == nil {
		return revoked, nil
	}
	forgetting, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_, err = s.logout(forgetting, name, nil)
	return revoked, err
}

// all describes every stored sign-in that can be read.
func (s *Store) all() (list []Status) {
	files, _ := fs.Glob(os.DirFS(s.dir), "server-*.json") // The pattern is valid.
	for _, file := range files {
		var e envelope
		if safefile.LoadState(filepath.Join(s.dir, file), format, &e) == nil {
			list = append(list, e.Status)
		}
	}
	return list
}

// replace stores a sign-in, and revokes the one that had its name where that is safe.
func (s *Store) replace(ctx context.Context, in *session) (Result, error) {
	var old *session
	err := s.withKey(ctx, in.Name, func() error {
		if status, _ := s.Status(in.Name); status.Kind == OAuth {
			old, _ = s.load(ctx, in.Name, status.URL) // One that cannot be read is only replaced.
		}
		if in.Kind == OAuth {
			file := s.clientFile(in, in.Client.Dynamic)
			if err := s.seal(file, 1, Status{Issuer: in.Issuer}, in.Client); err != nil {
				return err
			}
		}
		return s.save(in)
	})
	if err != nil {
		return Result{}, err
	}
	result := Result{Status: in.Status}
	if old != nil && old.Access != "" && old.Access != in.Access {
		result.RevokedEarlier = !old.sharesConsent(in) && s.revokeUnlessShared(ctx, old)
		result.UnrevokedEarlier = !result.RevokedEarlier
	}
	return result, nil
}

// sharesConsent reports whether revoking one sign-in could end the other. Many issuers revoke
// all that a user allowed a client, and Google all that they allowed the clients of its project.
func (in *session) sharesConsent(other *session) bool {
	return in.Issuer == other.Issuer &&
		(in.Client.ID == other.Client.ID || in.Client.byHand() && other.Client.byHand())
}

// revokeUnlessShared is revoke that spares the sign-ins stored under other names.
func (s *Store) revokeUnlessShared(ctx context.Context, in *session) (revoked bool) {
	for _, status := range s.all() {
		if status.Name == in.Name || status.Issuer != in.Issuer || status.Expired() {
			continue
		}
		other, err := s.load(ctx, status.Name, status.URL)
		if err == nil && in.sharesConsent(other) {
			return false
		}
	}
	return s.revoke(ctx, in)
}

// revoke reports whether the issuer took back the token that keeps a sign-in alive.
func (s *Store) revoke(ctx context.Context, in *session) (revoked bool) {
	if in.Revocation == "" || in.Access == "" {
		return false
	}
	web := httpx.New(httpx.Options{Transport: s.transport, Timeout: 10 * time.Second})
	send := func(kind, token string) bool {
		form := url.Values{"token": {token}, "token_type_hint": {kind}}
		if in.Client.Method != secretBasic {
			form.Set("client_id", in.Client.ID)
		}
		if in.Client.Method == secretPost {
			form.Set("client_secret", in.Client.Secret)
		}
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, in.Revocation, strings.NewReader(form.Encode()))
		if err != nil {
			return false
		}
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		if in.Client.Method == secretBasic {
			req.SetBasicAuth(url.QueryEscape(in.Client.ID), url.QueryEscape(in.Client.Secret))
		}
		reply, err := httpx.Fetch(web, req, maxMetadata)
		return err == nil && reply.Status/100 == 2
	}
	if in.Refresh == "" {
		return send("access_token", in.Access)
	}
	revoked = send("refresh_token", in.Refresh)
	send("access_token", in.Access) // Not every issuer can revoke one.
	return revoked
}
