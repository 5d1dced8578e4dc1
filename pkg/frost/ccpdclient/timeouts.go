package ccpdclient

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"

	"ccp/pkg/base/httpx"
)

const (
	idleTimeout = 30 * time.Second
	// minRate is the rate, in bytes a second, below which a transfer is given up.
	minRate = 8 << 10
)

// WithTimeouts gives up a transfer of any length once it stalls or becomes too
// slow, as a [Client] does.
func WithTimeouts(next http.RoundTripper) http.RoundTripper { return timeouts{next, idleTimeout} }

type timeouts struct {
	next http.RoundTripper
	idle time.Duration
}

func timeFor(size int64) time.Duration { return time.Duration(max(size, 0)) * time.Second / minRate }

func (t timeouts) RoundTrip(req *http.Request) (*http.Response, error) {
	d := &download{url: req.URL, idle: t.idle}
	d.ctx, d.cancel = context.WithCancelCause(req.Context())
	d.timer = time.AfterFunc(t.idle+timeFor(req.ContentLength), func() { d.cancel(context.DeadlineExceeded) })
	req = req.WithContext(d.ctx)
	if req.Body != nil && req.Body != http.NoBody && req.ContentLength <= 0 {
		req.Body = upload{req.Body, d.timer, t.idle}
	}
	resp, err := t.next.RoundTrip(req)
	if err != nil {
		defer d.stop()
		return nil, d.explain(err)
	}
	d.deadline = time.Now().Add(t.idle)
	d.body, resp.Body = resp.Body, d
	return resp, nil
}

// An upload is a request body of unknown length. It may take as long as it keeps moving.
type upload struct {
	io.ReadCloser
	timer *time.Timer
	idle  time.Duration
}

func (u upload) Read(p []byte) (int, error) {
	u.timer.Reset(u.idle)
	return u.ReadCloser.Read(p)
}

// A download is a response body whose deadline moves on with every byte.
type download struct {
	ctx      context.Context
	cancel   context.CancelCauseFunc
	url      *url.URL
	body     io.ReadCloser
	idle     time.Duration
	deadline time.Time
	timer    *time.Timer
}

func (d *download) Read(p []byte) (int, error) {
	n, err := d.body.Read(p)
	d.deadline = d.deadline.Add(timeFor(int64(n)))
	d.timer.Reset(min(time.Until(d.deadline), d.idle))
	if err != nil && !errors.Is(err, io.EOF) {
		err = d.explain(err)
	}
	return n, err
}

func (d *download) explain(err error) error {
	if cause := context.Cause(d.ctx); errors.Is(cause, context.DeadlineExceeded) {
		err = cause
	} else if cause != nil {
		return d.ctx.Err()
	}
	return httpx.Explain(d.url, err)
}

func (d *download) stop() {
	d.timer.Stop()
	d.cancel(nil)
}

func (d *download) Close() error {
	defer d.stop()
	return d.body.Close()
}
