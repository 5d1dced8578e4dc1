package authority

import (
	"bufio"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/sync/semaphore"

	"ccp/pkg/frost"
)

// rest adapts a Service to HTTP.
type rest struct {
	*Service
	log    *slog.Logger
	bodies *semaphore.Weighted // bytes of large requests in memory
}

// Handler returns the REST routes. It logs enrolments and its own failures to
// log, which may be nil. If the authority's URL has a path, it answers with or
// without that prefix, as reverse proxies differ on stripping it.
func (s *Service) Handler(log *slog.Logger) http.Handler {
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	h := &rest{s, log, semaphore.NewWeighted(bodyBudget)}
	mux := http.NewServeMux()
	mux.Handle(frost.PathHealth, h.route(http.MethodGet, h.getHealth))
	mux.Handle(frost.PathTrust, h.route(http.MethodGet, h.getTrust))
	mux.Handle(frost.PathBundle+"{channel}", h.route(http.MethodGet, h.getLatest))
	mux.Handle(frost.PathBundleByID+"{digest}", h.route(http.MethodGet, h.getBundle))
	mux.Handle(frost.PathBlob+"{digest}", h.route(http.MethodGet, h.getBlob))
	mux.Handle(frost.PathBlobs, h.route(http.MethodPost, h.postBlobs))
	mux.Handle(frost.PathEnroll, h.route(http.MethodPost, h.postEnroll))
	mux.Handle(frost.PathAttest, h.route(http.MethodPost, h.postAttest))
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		h.fail(newReply(w), r, refuse(frost.CodeNotFound, "there is no such route"))
	})
	base, err := url.Parse(s.url)
	if err != nil || base.Path == "" {
		return mux
	}
	stripped := http.StripPrefix(base.Path, mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, base.Path+"/") {
			stripped.ServeHTTP(w, r)
		} else {
			mux.ServeHTTP(w, r)
		}
	})
}

func (h *rest) route(method string, serve func(*reply, *http.Request) error) http.Handler {
	return http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		w := newReply(rw)
		if r.Method != method && (r.Method != http.MethodHead || method != http.MethodGet) {
			w.Header().Set("Allow", method)
			h.fail(w, r, refuse(frost.CodeMethodNotAllowed, "this route takes %s", method))
		} else if err := serve(w, r); err != nil {
			h.fail(w, r, err)
		}
	})
}

// fail answers with a refusal. Any other error is logged and not shown.
func (h *rest) fail(w *reply, r *http.Request, err error) {
	refused, ok := errors.AsType[*frost.Error](err)
	if !ok {
		if r.Context().Err() == nil && !w.broken {
			h.log.Error("request failed", "route", r.Pattern, "error", err)
		}
		refused = refuse(frost.CodeUnavailable, "the server could not finish this request; its log says why")
	}
	if w.started {
		panic(http.ErrAbortHandler) // cut the connection, so that part of a reply cannot pass for all of it
	}
	w.Header().Del("Content-Length")
	w.Header().Set("Cache-Control", "no-store")
	if refused.Code.Status() == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Bearer realm="ccpd"`)
	}
	_ = w.json(refused.Code.Status(), frost.ErrorReply{Error: refused}) // nobody is left to tell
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
	b, err := h.latest(r.Context(), r.PathValue("channel"))
	if err != nil {
		return err
	}
	return w.encoded(http.StatusOK, b.json)
}

func (h *rest) getBundle(w *reply, r *http.Request) error {
	id, err := frost.ParseDigest(r.PathValue("digest"))
	if err != nil {
		return refusal(err)
	}
	b, err := h.bundleByID(r.Context(), id)
	if err != nil {
		return err
	}
	w.immutable()
	return w.encoded(http.StatusOK, b.json)
}

func (h *rest) getBlob(w *reply, r *http.Request) error {
	digest, err := frost.ParseDigest(r.PathValue("digest"))
	if err != nil {
		return refusal(err)
	}
	size, err := h.blobSize(r.Context(), digest)
	if err != nil {
		return err
	}
	w.immutable()
	w.describe("application/octet-stream", size)
	if r.Method == http.MethodHead {
		return nil
	}
	return h.store.CopyBlob(r.Context(), w, digest)
}

func (h *rest) postBlobs(w *reply, r *http.Request) error {
	var req frost.BlobsRequest
	if err := decodeSmall(r, &req); err != nil {
		return err
	}
	if len(req.Digests) > frost.MaxBatch {
		return refuse(frost.CodeTooLarge, "ask for at most %d blobs at a time", frost.MaxBatch)
	}
	// Sizes first, so that an unknown digest is a refusal and not a cut stream.
	var total int64
	sizes := make([]int64, len(req.Digests))
	for i, digest := range req.Digests {
		size, err := h.blobSize(r.Context(), digest)
		if err != nil {
			return err
		}
		sizes[i], total = size, total+frost.BlobHeaderBytes+size
	}
	w.describe(frost.ContentTypeBlobs, total)
	// Large writes mean few reads for the client.
	out := bufio.NewWriterSize(w, int(min(total, writeBytes)))
	for i, digest := range req.Digests {
		if _, err := out.Write(frost.AppendBlobHeader(out.AvailableBuffer(), digest, sizes[i])); err != nil {
			return err
		}
		if err := h.store.CopyBlob(r.Context(), out, digest); err != nil {
			return err
		}
	}
	return out.Flush()
}

func (h *rest) postEnroll(w *reply, r *http.Request) error {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") || token == "" {
		return refuse(frost.CodeInviteUnknown, "send the invite's token as a bearer token")
	}
	var req frost.EnrollRequest
	if err := decodeSmall(r, &req); err != nil {
		return err
	}
	enrolled, err := h.Enroll(r.Context(), strings.TrimSpace(token), req)
	if err != nil {
		return err
	}
	h.log.Info("enrolled", "name", enrolled.Name, "key_id", enrolled.KeyID, "channel", enrolled.Channel)
	return w.json(http.StatusOK, enrolled)
}

func (h *rest) postAttest(w *reply, r *http.Request) error {
	var a frost.Attestation
	release, err := h.decodeLarge(w, r, frost.MaxAttestationBytes, &a)
	defer release()
	if err != nil {
		return err
	}
	receipt, err := h.Attest(r.Context(), &a)
	if err != nil {
		return err
	}
	return w.json(http.StatusOK, receipt)
}

func (w *reply) json(status int, v any) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return w.encoded(status, append(data, '\n'))
}

func (w *reply) encoded(status int, data []byte) error {
	w.describe("application/json", int64(len(data)))
	w.WriteHeader(status)
	_, err := w.Write(data)
	return err
}

func (w *reply) describe(contentType string, size int64) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
}

func (w *reply) immutable() { w.Header().Set("Cache-Control", "public, max-age=31536000, immutable") }
