package govern

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/httpx"
	"ccp/pkg/base/secret"
	"ccp/pkg/frost"
)

// An authority is a ccpd, over some transport. Nothing that it returns has been
// verified. A refusal wraps a *frost.Error.
type authority interface {
	Trust(context.Context) (frost.Chain, error)
	Enroll(ctx context.Context, token secret.Value, req frost.EnrollRequest) (frost.EnrollReply, error)
	Manifest(ctx context.Context, channel string) ([]byte, error)
	Blobs(context.Context, []frost.Digest) (io.ReadCloser, error)
	Attest(context.Context, *frost.Attestation) (frost.Receipt, error)
	MyData(context.Context, *frost.MeRequest) (frost.MyData, error)
	GrantRead(context.Context, *frost.MeRequest) (frost.ReadGrant, error)
}

// refusal returns the server's reason for err, or "".
func refusal(err error) frost.ErrorCode {
	if e, ok := errors.AsType[*frost.Error](err); ok {
		return e.Code
	}
	return ""
}

// slowestLink is the rate, in bytes a second, below which a transfer is given up.
const slowestLink = 8 << 10

// patience is how long a server may send nothing.
const patience = 30 * time.Second

// rest is the REST transport.
type rest struct {
	base     string
	client   *http.Client
	patience time.Duration // with a server that sends nothing
}

func restDialer(transport http.RoundTripper) func(string) authority {
	client := httpx.New(httpx.Options{Transport: transport, Timeout: -1})
	return func(server string) authority { return rest{server, client, patience} }
}

func (r rest) Trust(ctx context.Context) (chain frost.Chain, err error) {
	err = r.decode(ctx, call{path: frost.PathTrust}, "trust root", frost.MaxSmallBytes, &chain)
	return chain, err
}

func (r rest) Enroll(ctx context.Context, token secret.Value, req frost.EnrollRequest) (reply frost.EnrollReply, err error) {
	document, err := r.read(ctx, call{path: frost.PathBootstrap}, "description of itself", frost.MaxSmallBytes)
	if err != nil {
		return reply, err
	}
	offered := func(method, path string) frost.Record { return frost.Record{"EP", "*", method, path} }
	err = offers(string(document), offered(http.MethodPost, frost.PathEnroll), offered(http.MethodGet, frost.PathBundle+":channel"),
		offered(http.MethodPost, frost.PathBlobs), offered(http.MethodPost, frost.PathAttest))
	if err != nil {
		return reply, err
	}
	err = r.decode(ctx, call{frost.PathEnroll, req, token}, "enrolment reply", frost.MaxSmallBytes, &reply)
	return reply, err
}

func (r rest) Manifest(ctx context.Context, channel string) ([]byte, error) {
	return r.read(ctx, call{path: frost.PathBundle + channel}, "manifest", frost.MaxManifestBytes)
}

func (r rest) Blobs(ctx context.Context, digests []frost.Digest) (io.ReadCloser, error) {
	return r.open(ctx, call{path: frost.PathBlobs, body: frost.BlobsRequest{Digests: digests}})
}

func (r rest) Attest(ctx context.Context, a *frost.Attestation) (receipt frost.Receipt, err error) {
	err = r.decode(ctx, call{path: frost.PathAttest, body: a}, "receipt", frost.MaxReceiptBytes, &receipt)
	return receipt, err
}

func (r rest) MyData(ctx context.Context, req *frost.MeRequest) (me frost.MyData, err error) {
	err = r.decode(ctx, call{path: frost.PathMe, body: req}, "record", frost.MaxAttestationBytes+frost.MaxReceiptBytes, &me)
	return me, err
}

func (r rest) GrantRead(ctx context.Context, req *frost.MeRequest) (grant frost.ReadGrant, err error) {
	err = r.decode(ctx, call{path: frost.PathMe, body: req}, "read token", frost.MaxSmallBytes, &grant)
	return grant, err
}

// A call is a GET, or with a body a POST.
type call struct {
	path  string
	body  any
	token secret.Value
}

func (r rest) decode(ctx context.Context, c call, what string, limit int64, into any) error {
	data, err := r.read(ctx, c, what, limit)
	if err != nil {
		return err
	}
	if err := frost.Decode(data, into); err != nil {
		return untrusted(what, err)
	}
	return nil
}

func (r rest) read(ctx context.Context, c call, what string, limit int64) ([]byte, error) {
	reply, err := r.open(ctx, c)
	if err != nil {
		return nil, err
	}
	defer func() { _ = reply.Close() }()
	var data bytes.Buffer
	if reply.length <= limit {
		data.Grow(int(min(max(reply.length, 0), frost.MaxManifestBytes)) + bytes.MinRead)
		if _, err := data.ReadFrom(io.LimitReader(reply, limit+1)); err != nil {
			return nil, err
		}
	}
	if max(reply.length, int64(data.Len())) > limit {
		return nil, untrusted(what, fault.Refused.Errorf("%w (the limit is %d MiB)", httpx.ErrTooLarge, limit>>20))
	}
	return data.Bytes(), nil
}

// open sends c once and returns the body of a 200.
func (r rest) open(ctx context.Context, c call) (*stream, error) {
	method, body := http.MethodGet, []byte(nil)
	if c.body != nil {
		var err error
		if body, err = json.Marshal(c.body); err != nil {
			return nil, err
		}
		method = http.MethodPost
	}
	req, err := http.NewRequest(method, r.base+c.path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if c.body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	if !c.token.IsZero() {
		req.Header.Set("Authorization", "Bearer "+c.token.Reveal())
	}
	s := newStream(ctx, req.URL, r.patience, len(body))
	resp, err := r.client.Do(req.WithContext(s.ctx)) //nolint:bodyclose // the stream closes it
	if err != nil {
		defer s.stop()
		return nil, s.explain(err)
	}
	s.body, s.length = resp.Body, resp.ContentLength
	if resp.StatusCode == http.StatusOK {
		return s, nil
	}
	defer func() { _ = s.Close() }()
	text, _ := io.ReadAll(io.LimitReader(s, frost.MaxSmallBytes))
	return nil, refused(req.URL, resp.StatusCode, text, c.token)
}

// refused explains a status other than 200.
func refused(u *url.URL, status int, body []byte, token secret.Value) error {
	origin := httpx.Origin(u)
	var reply frost.ErrorReply
	ours := frost.Decode(body, &reply) == nil && reply.Error != nil && reply.Error.Code != ""
	switch {
	case status >= 500, status == http.StatusTooManyRequests, status == http.StatusRequestTimeout:
		return fault.Unreachable.Errorf("%s cannot serve this now: HTTP %d", origin, status).Hint("try again later")
	case ours:
		reply.Error.Message = secret.Redact(reply.Error.Message, token)
		return fault.Failed.Errorf("%s refused: %.500w", origin, reply.Error)
	case status == http.StatusForbidden:
		return fault.Unreachable.Errorf("a filter in front of %s turned the request away with HTTP 403; ccpd itself never answers that", origin).
			Hint("ask whoever runs the proxy, firewall or bot filter to let this machine and the user agent ccp through")
	case status >= 300 && status < 400:
		return fault.Unreachable.Errorf("%s answered with a redirect (HTTP %d), which ccp does not follow", origin, status).
			Hint("if that is a sign-in page, connect to the right network first")
	}
	return fault.Unreachable.Errorf("what answers at %s is not ccpd: HTTP %d", origin, status).
		Hint("check the network and the proxy, and that ccpd runs at that address")
}

// A stream is a reply of any length that is given up when it stalls or crawls.
type stream struct {
	ctx      context.Context
	cancel   context.CancelCauseFunc
	url      *url.URL
	body     io.ReadCloser
	length   int64 // as announced; -1 if not
	patience time.Duration
	deadline time.Time // moved on by every byte
	timer    *time.Timer
}

func atSlowest(n int) time.Duration { return time.Duration(n) * time.Second / slowestLink }

func newStream(ctx context.Context, u *url.URL, patience time.Duration, upload int) *stream {
	s := &stream{url: u, patience: patience, deadline: time.Now().Add(patience + atSlowest(upload))}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	s.timer = time.AfterFunc(time.Until(s.deadline), func() { s.cancel(context.DeadlineExceeded) })
	return s
}

func (s *stream) Read(p []byte) (int, error) {
	n, err := s.body.Read(p)
	s.deadline = s.deadline.Add(atSlowest(n))
	s.timer.Reset(min(time.Until(s.deadline), s.patience))
	if err != nil && !errors.Is(err, io.EOF) {
		err = s.explain(err)
	}
	return n, err
}

func (s *stream) explain(err error) error {
	if cause := context.Cause(s.ctx); errors.Is(cause, context.DeadlineExceeded) {
		err = cause
	} else if cause != nil {
		return s.ctx.Err()
	}
	return httpx.Explain(s.url, err)
}

func (s *stream) stop() {
	s.timer.Stop()
	s.cancel(nil)
}

func (s *stream) Close() error {
	defer s.stop()
	return s.body.Close()
}
