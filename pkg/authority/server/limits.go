package server

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"ccp/pkg/authority"
	"ccp/pkg/frost"
)

const (
	// stallTimeout is how long a client has to send a step of a request, or to
	// take writeBytes of a reply. A slow link may take as long as it needs.
	stallTimeout = 60 * time.Second
	stepBytes    = frost.MaxSmallBytes
	writeBytes   = 256 << 10
	// bodyBudget bounds the bytes, past their first step, of all requests in memory.
	bodyBudget = frost.MaxAttestationBytes
	// drainTimeout is how long requests in progress may delay a shutdown.
	drainTimeout = 20 * time.Second
)

// Serve answers on l until ctx ends, then lets requests in progress finish.
func Serve(ctx context.Context, s *authority.Service, limits Limits, l net.Listener, log *slog.Logger) error {
	server := &http.Server{
		Handler:           Handler(s, limits, log),
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       stallTimeout,
		WriteTimeout:      stallTimeout,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    32 << 10,
	}
	defer s.SweepApprovals(ctx, log)()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(l) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	log.Info("shutting down")
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	if err := server.Shutdown(ctx); err != nil {
		log.Warn("closing connections that are still busy", "after", drainTimeout)
		return server.Close()
	}
	return nil
}

// A reply is a ResponseWriter whose deadline moves as the client keeps up.
type reply struct {
	http.ResponseWriter
	control *http.ResponseController
	started bool // some of the body has gone out
	broken  bool // the client stopped taking it
	status  int  // for metrics and the log; 0 is 200
	refused frost.ErrorCode
}

func newReply(w http.ResponseWriter) *reply {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	return &reply{ResponseWriter: w, control: http.NewResponseController(w)}
}

func (w *reply) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func (w *reply) Write(p []byte) (written int, err error) {
	w.started = true
	for part := range slices.Chunk(p, writeBytes) {
		_ = w.control.SetWriteDeadline(time.Now().Add(stallTimeout)) // only a test's recorder has no deadlines
		n, err := w.ResponseWriter.Write(part)
		written += n
		if err != nil {
			w.broken = true
			return written, err
		}
	}
	return written, nil
}

func tooLarge(limit int64) error {
	return frost.CodeTooLarge.Errorf("the request is larger than %s", humanize.IBytes(uint64(limit)))
}

func decode(data []byte, readErr error, v any) error {
	if readErr != nil {
		return frost.CodeBadRequest.Errorf("the request's body did not arrive whole")
	}
	if err := frost.Decode(data, v); err != nil {
		return frost.Refusal(err)
	}
	return nil
}

func decodeSmall(r *http.Request, v any) error {
	data, err := io.ReadAll(io.LimitReader(r.Body, frost.MaxSmallBytes+1))
	if len(data) > frost.MaxSmallBytes {
		return tooLarge(frost.MaxSmallBytes)
	}
	return decode(data, err, v)
}

// readLarge reads a body in steps, charging bytes to the budget only as they
// arrive, so that a client that stalls holds no more than it sent. The caller
// calls release, after an error too, once it is done with what it parsed.
func (h *rest) readLarge(w *reply, r *http.Request, limit int64) (data []byte, release func(), err error) {
	var held int64
	release = func() { h.bodies.Release(held) }
	if h.limits.RequestBytes > 0 {
		limit = min(limit, h.limits.RequestBytes)
	}
	if r.ContentLength > limit {
		return nil, release, tooLarge(limit)
	}
	var body bytes.Buffer
	body.Grow(int(min(max(r.ContentLength, 0), 64<<10)) + bytes.MinRead)
	for {
		_, err := io.CopyN(&body, r.Body, stepBytes)
		switch {
		case int64(body.Len()) > limit:
			return nil, release, tooLarge(limit)
		case errors.Is(err, io.EOF):
			return body.Bytes(), release, nil
		case err != nil:
			return nil, release, decode(nil, err, nil)
		case !h.bodies.TryAcquire(stepBytes):
			w.Header().Set("Retry-After", "5")
			return nil, release, frost.CodeUnavailable.Errorf("the server is busy with other large requests")
		}
		held += stepBytes
		_ = w.control.SetReadDeadline(time.Now().Add(stallTimeout)) // as in Write
	}
}
