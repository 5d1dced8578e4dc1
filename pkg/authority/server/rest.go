package server

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"time"

	fastjson "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/semaphore"

	"ccp/pkg/authority"
	"ccp/pkg/frost"
)

// rest adapts a Service to HTTP.
type rest struct {
	*authority.Service
	limits Limits
	log    *slog.Logger
	bodies *semaphore.Weighted // bytes of large requests in memory
	base   *url.URL
	routes []route

	metrics  *metrics
	throttle throttle
}

// public returns the refusal to answer err with. Any other error is not shown,
// and is logged unless the client's disconnecting caused it.
func (h *rest) public(err error, route string, callerLeft bool) *frost.Error {
	if refused, ok := errors.AsType[*frost.Error](err); ok {
		return refused
	}
	if !callerLeft {
		h.log.Error("request failed", "route", route, "error", err)
	}
	return frost.CodeUnavailable.Errorf("the server could not finish this request; its log says why")
}

// fail answers with a refusal.
func (h *rest) fail(w *reply, r *http.Request, err error) {
	refused := h.public(err, r.Pattern, r.Context().Err() != nil || w.broken)
	w.refused = refused.Code
	if w.started {
		panic(http.ErrAbortHandler) // cut the connection, so that part of a reply cannot pass for all of it
	}
	w.Header().Del("Content-Length")
	w.Header().Set("Cache-Control", "no-store")
	if refused.Code.Status() == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Bearer realm="ccpd"`)
	}
	// a failed write cannot be reported to the client
	_ = w.json(refused.Code.Status(), frost.ErrorReply{Error: refused})
}

func (h *rest) getHealth(w *reply, r *http.Request) error {
	health, err := h.Health(r.Context())
	if err != nil {
		return err
	}
	return w.json(http.StatusOK, health)
}

func (h *rest) getTrust(w *reply, r *http.Request) error {
	chain, err := h.Trust(r.Context())
	if err != nil {
		return err
	}
	return w.json(http.StatusOK, chain)
}

func (h *rest) getLatest(w *reply, r *http.Request) error {
	manifest, err := h.LatestJSON(r.Context(), r.PathValue("channel"))
	if err != nil {
		return err
	}
	return w.encoded(http.StatusOK, manifest)
}

func (h *rest) getBundle(w *reply, r *http.Request) error {
	id, err := frost.ParseDigest(r.PathValue("bundle_id"))
	if err != nil {
		return frost.Refusal(err)
	}
	manifest, err := h.ManifestJSON(r.Context(), id)
	if err != nil {
		return err
	}
	w.immutable()
	return w.encoded(http.StatusOK, manifest)
}

func (h *rest) getBlob(w *reply, r *http.Request) error {
	digest, err := frost.ParseDigest(r.PathValue("digest"))
	if err != nil {
		return frost.Refusal(err)
	}
	sizes, _, err := h.FrameSizes(r.Context(), []frost.Digest{digest}, 1)
	if err != nil {
		return err
	}
	w.immutable()
	w.describe("application/octet-stream", sizes[0])
	if r.Method == http.MethodHead {
		return nil
	}
	return h.CopyBlob(r.Context(), w, digest)
}

func (h *rest) postBlobs(w *reply, r *http.Request) error {
	var req frost.BlobsRequest
	if err := decodeSmall(r, &req); err != nil {
		return err
	}
	// The sizes are read first, so that an unknown digest is a refusal and not a cut stream.
	sizes, total, err := h.FrameSizes(r.Context(), req.Digests, frost.MaxBatch)
	if err != nil {
		return err
	}
	w.describe(frost.ContentTypeBlobs, total)
	// Large writes mean few reads for the client.
	out := bufio.NewWriterSize(w, int(min(total, writeBytes)))
	if err := h.CopyFrames(r.Context(), out, req.Digests, sizes); err != nil {
		return err
	}
	return out.Flush()
}

func (h *rest) getName(w *reply, r *http.Request) error {
	status, err := h.Name(r.Context(), r.PathValue("name"))
	if err != nil {
		return err
	}
	return w.json(http.StatusOK, status)
}

func (h *rest) postInvite(w *reply, r *http.Request) error {
	var req frost.InviteRequest
	if err := decodeSmall(r, &req); err != nil {
		return err
	}
	asked := authority.InviteRequest{
		Name: req.Name, Channel: req.Channel,
		TTL: cmp.Or(time.Duration(req.TTLSeconds)*time.Second, authority.DefaultInviteTTL), Replace: req.Replace,
	}
	made, err := h.Invite(r.Context(), asked)
	if err != nil {
		return err
	}
	h.log.Info("invited", "name", asked.Name, "channel", made.Channel, "expires", made.Expires, "replace",
		asked.Replace)
	return w.json(http.StatusOK, frost.InviteReply{
		Invite: made.Invite.Export(), Name: asked.Name, Channel: made.Channel, Expires: made.Expires,
	})
}

func (h *rest) postEnroll(w *reply, r *http.Request) error {
	enrolled, err := h.enroll(r.Context(), r.Header, func() (req frost.EnrollRequest, err error) {
		err = decodeSmall(r, &req)
		return req, err
	})
	if err != nil {
		return err
	}
	return w.json(http.StatusOK, enrolled)
}

// enroll reads the request only of a caller that sent a token.
func (h *rest) enroll(
	ctx context.Context, header http.Header, read func() (frost.EnrollRequest, error),
) (enrolled frost.EnrollReply, err error) {
	token := bearer(header)
	if token == "" {
		return enrolled, frost.CodeInviteUnknown.Errorf("send the invite's token as a bearer token")
	}
	req, err := read()
	if err != nil {
		return enrolled, err
	}
	if enrolled, err = h.Enroll(ctx, token, req); err == nil {
		h.log.Info("enrolled", "name", enrolled.Name, "key_id", enrolled.KeyID, "channel", enrolled.Channel)
	}
	return enrolled, err
}

func (h *rest) postMe(w *reply, r *http.Request) error {
	var req frost.MeRequest
	err := decodeSmall(r, &req)
	if err != nil {
		return err
	}
	var answer any
	if req.Purpose == frost.PurposeReadToken {
		answer, err = h.GrantRead(r.Context(), &req)
	} else {
		answer, err = h.MyData(r.Context(), &req)
	}
	if err != nil {
		return err
	}
	return w.json(http.StatusOK, answer)
}

func (h *rest) postAttest(w *reply, r *http.Request) error {
	body, release, err := h.readLarge(w, r, frost.MaxAttestationBytes)
	defer release()
	if err != nil {
		return err
	}
	var a frost.Attestation
	if err := decodeAttestation(body, &a); err != nil {
		return frost.Refusal(err)
	}
	receipt, err := h.attest(r.Context(), &a)
	if err != nil {
		return err
	}
	return w.json(http.StatusOK, receipt)
}

// decodeAttestation is frost.Decode at twice the speed, for the one message
// that a server reads all day. Its signature covers the fields, never the JSON.
func decodeAttestation(data []byte, a *frost.Attestation) error {
	if err := frost.CheckLists(data); err != nil {
		return err
	} else if err := fastjson.Unmarshal(data, a, jsontext.AllowDuplicateNames(true)); err != nil {
		return fmt.Errorf("%w JSON: %w", frost.ErrInvalid, err)
	}
	return nil
}

func (w *reply) json(status int, v any) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return w.encoded(status, append(data, '\n'))
}

func (w *reply) encoded(status int, data []byte) error {
	return w.send(status, "application/json", data)
}

func (w *reply) send(status int, contentType string, data []byte) error {
	w.describe(contentType, int64(len(data)))
	w.WriteHeader(status)
	_, err := w.Write(data)
	return err
}

func (w *reply) describe(contentType string, size int64) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
}

func (w *reply) immutable() { w.Header().Set("Cache-Control", "public, max-age=31536000, immutable") }

// jsonEndpoint serves a method that takes one small message and returns one.
func jsonEndpoint[In, Out any](method func(context.Context, *In) (Out, error)) endpoint {
	return func(w *reply, r *http.Request) error {
		var in In
		if err := decodeSmall(r, &in); err != nil {
			return err
		}
		out, err := method(r.Context(), &in)
		if err != nil {
			return err
		}
		return w.json(http.StatusOK, out)
	}
}
