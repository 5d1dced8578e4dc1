// Package remote administers an authority on another machine, and names the
// routes that its server offers for that.
package remote

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"time"

	"ccp/pkg/authority"
	"ccp/pkg/authority/store"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/httpx"
	"ccp/pkg/base/secret"
	"ccp/pkg/frost"
)

// A Client is the [authority.Operator] of a server elsewhere. Its refusals are the
// *frost.Error values that the server's service gave.
type Client struct {
	base   string
	token  secret.Value
	client *http.Client
}

// Dial returns the operator API at url, a result of frost.ParseServerURL. It
// makes no connection yet.
func Dial(url string, token secret.Value) *Client {
	transport := httpx.NewTransport()
	transport.ResponseHeaderTimeout = 2 * time.Minute // an upload may take as long as it needs
	return &Client{url, token, httpx.New(httpx.Options{Transport: transport, Timeout: -1})}
}

// Close releases its connections.
func (r *Client) Close() error {
	r.client.CloseIdleConnections()
	return nil
}

// call GETs path, or POSTs in, a reader or a value for JSON, and decodes the reply.
func (r *Client) call(ctx context.Context, path string, in, out any) error {
	method, contentType := http.MethodPost, "application/octet-stream"
	body, streamed := in.(io.Reader)
	if !streamed {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, 10*time.Minute)
		defer cancel()
	}
	if in == nil {
		method = http.MethodGet
	} else if !streamed {
		data, err := json.Marshal(in)
		if err != nil {
			return err
		}
		body, contentType = bytes.NewReader(data), "application/json"
	}
	req, err := http.NewRequestWithContext(ctx, method, r.base+path, body)
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", contentType)
	req.Header.Set("Authorization", "Bearer "+r.token.Reveal())
	reply, err := httpx.Fetch(r.client, req, frost.MaxReceiptBytes)
	if err != nil {
		return err
	}
	var refused frost.ErrorReply
	switch {
	case reply.Status == http.StatusOK && json.Unmarshal(reply.Body, out) == nil:
		return nil
	case reply.Status >= http.StatusInternalServerError, reply.Status == http.StatusTooManyRequests:
		return fault.Unreachable.Errorf("%s cannot serve this now: HTTP %d", r.base, reply.Status).Hint("try again later")
	case json.Unmarshal(reply.Body, &refused) == nil && refused.Error != nil && refused.Error.Code != "":
		return refused.Error
	case reply.Status == http.StatusRequestEntityTooLarge:
		return fault.Failed.Errorf("a proxy in front of %s found the request too large", r.base).Hint("raise its limit for paths under %s", pathOperator)
	}
	return fault.Unreachable.Errorf("what answers at %s is not ccpd: HTTP %d", r.base, reply.Status).Hint("check --server, and any proxy in front of it")
}

func ask[Out any](ctx context.Context, r *Client, path string, in any) (out Out, err error) {
	err = r.call(ctx, path, in, &out)
	return out, err
}

func (r *Client) Trust(ctx context.Context) (frost.Chain, error) {
	return ask[frost.Chain](ctx, r, frost.PathTrust, nil)
}

func (r *Client) Latest(ctx context.Context, channel string) (frost.Manifest, error) {
	if err := frost.CheckChannel(channel); err != nil {
		return frost.Manifest{}, frost.Refusal(err)
	}
	return ask[frost.Manifest](ctx, r, frost.PathBundle+channel, nil)
}

func (r *Client) Manifest(ctx context.Context, id frost.Digest) (frost.Manifest, error) {
	return ask[frost.Manifest](ctx, r, frost.PathBundleByID+id.String(), nil)
}

func (r *Client) Versions(ctx context.Context) (authority.Versions, error) {
	return ask[authority.Versions](ctx, r, PathVersions, nil)
}

func (r *Client) MissingBlobs(ctx context.Context, artifacts []frost.Artifact) ([]frost.Artifact, error) {
	return ask[[]frost.Artifact](ctx, r, PathMissing, artifacts)
}

func (r *Client) PutBlobs(ctx context.Context, artifacts []frost.Artifact, frames io.Reader) error {
	list, err := json.Marshal(append([]frost.Artifact{}, artifacts...))
	if err != nil {
		return err
	}
	return r.call(ctx, PathUpload, io.MultiReader(bytes.NewReader(list), frames), &struct{}{})
}

func (r *Client) Publish(ctx context.Context, m frost.Manifest) error {
	return r.call(ctx, PathPublish, m, &struct{}{})
}

func (r *Client) InviteAll(ctx context.Context, b authority.InviteBatch) (authority.InviteOutcome, error) {
	return ask[authority.InviteOutcome](ctx, r, PathInvites, b)
}

func (r *Client) Revoke(ctx context.Context, name string) (authority.Revoked, error) {
	return ask[authority.Revoked](ctx, r, PathRevoke, name)
}

func (r *Client) NextReceiptKey(ctx context.Context) (frost.PublicKey, error) {
	return ask[frost.PublicKey](ctx, r, PathReceiptKey, struct{}{})
}

func (r *Client) Rotate(ctx context.Context, rotation authority.Rotation) error {
	return r.call(ctx, PathRotate, rotation, &struct{}{})
}

func (r *Client) SetSupportToken(ctx context.Context, token string) error {
	return r.call(ctx, PathSupportToken, token, &struct{}{})
}

func (r *Client) Fleet(ctx context.Context, q store.FleetQuery) (store.FleetPage, error) {
	return ask[store.FleetPage](ctx, r, PathFleet+FleetParameters(q), nil)
}

func (r *Client) Host(ctx context.Context, name, cursor string) (store.HostPage, error) {
	if err := frost.CheckName(name); err != nil {
		return store.HostPage{}, frost.Refusal(err)
	}
	return ask[store.HostPage](ctx, r, PathFleet+"/"+name+"?after="+url.QueryEscape(cursor), nil)
}
