package authority

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"time"

	"ccp/pkg/fault"
	"ccp/pkg/frost"
	"ccp/pkg/httpx"
	"ccp/pkg/secret"
)

// A Remote is the [Operator] of a server elsewhere. Its refusals are the
// *frost.Error values that the server's [Service] gave.
type Remote struct {
	base   string
	token  secret.Value
	client *http.Client
}

// Dial returns the operator API at url, a result of frost.ParseServerURL. It
// makes no connection yet.
func Dial(url string, token secret.Value) *Remote {
	transport := httpx.NewTransport()
	transport.ResponseHeaderTimeout = 2 * time.Minute // an upload may take as long as it needs
	return &Remote{url, token, httpx.New(httpx.Options{Transport: transport, Timeout: -1})}
}

// Close releases its connections.
func (r *Remote) Close() error {
	r.client.CloseIdleConnections()
	return nil
}

// call GETs path, or POSTs in, a reader or a value for JSON, and decodes the reply.
func (r *Remote) call(ctx context.Context, path string, in, out any) error {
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

func ask[Out any](ctx context.Context, r *Remote, path string, in any) (out Out, err error) {
	err = r.call(ctx, path, in, &out)
	return out, err
}

func (r *Remote) Trust(ctx context.Context) (frost.Chain, error) {
	return ask[frost.Chain](ctx, r, frost.PathTrust, nil)
}

func (r *Remote) Latest(ctx context.Context, channel string) (frost.Manifest, error) {
	if err := frost.CheckChannel(channel); err != nil {
		return frost.Manifest{}, refusal(err)
	}
	return ask[frost.Manifest](ctx, r, frost.PathBundle+channel, nil)
}

func (r *Remote) Manifest(ctx context.Context, id frost.Digest) (frost.Manifest, error) {
	return ask[frost.Manifest](ctx, r, frost.PathBundleByID+id.String(), nil)
}

func (r *Remote) Versions(ctx context.Context) (Versions, error) {
	return ask[Versions](ctx, r, pathVersions, nil)
}

func (r *Remote) MissingBlobs(ctx context.Context, artifacts []frost.Artifact) ([]frost.Artifact, error) {
	return ask[[]frost.Artifact](ctx, r, pathMissing, artifacts)
}

func (r *Remote) PutBlobs(ctx context.Context, artifacts []frost.Artifact, frames io.Reader) error {
	list, err := json.Marshal(append([]frost.Artifact{}, artifacts...))
	if err != nil {
		return err
	}
	return r.call(ctx, pathUpload, io.MultiReader(bytes.NewReader(list), frames), &done{})
}

func (r *Remote) Publish(ctx context.Context, m frost.Manifest) error {
	return r.call(ctx, pathPublish, m, &done{})
}

func (r *Remote) InviteAll(ctx context.Context, b InviteBatch) (InviteOutcome, error) {
	return ask[InviteOutcome](ctx, r, pathInvites, b)
}

func (r *Remote) Revoke(ctx context.Context, name string) (Revoked, error) {
	return ask[Revoked](ctx, r, pathRevoke, name)
}

func (r *Remote) NextReceiptKey(ctx context.Context) (frost.PublicKey, error) {
	return ask[frost.PublicKey](ctx, r, pathReceiptKey, done{})
}

func (r *Remote) Rotate(ctx context.Context, rotation Rotation) error {
	return r.call(ctx, pathRotate, rotation, &done{})
}

func (r *Remote) SetSupportToken(ctx context.Context, token string) error {
	return r.call(ctx, pathSupportToken, token, &done{})
}
