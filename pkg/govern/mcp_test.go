package govern

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strings"
	"testing"

	"ccp/pkg/base/fault"
	"ccp/pkg/frost"
	"ccp/pkg/frost/ccpdclient"
)

func (r *rig) over(transport string) *Host {
	h := r.host()
	must(r.t, h.UseTransport(transport))
	return h
}

func eachTransport(t *testing.T, test func(t *testing.T, r *rig, transport string)) {
	for _, transport := range []string{"rest", "mcp"} {
		t.Run(transport, func(t *testing.T) { test(t, newRig(t), transport) })
	}
}

func TestWholeLifecycleOnOneTransport(t *testing.T) {
	eachTransport(t, func(t *testing.T, r *rig, transport string) {
		big := make([]byte, 2*frost.ChunkBytes-frost.BlobHeaderBytes-7) // the next frame's header spans two chunks
		rand.Read(big)
		content := files{"docs/0": string(big), "docs/empty": ""}
		for i := range frost.MaxChunkDigests + 5 {
			content[fmt.Sprintf("skills/s/%d", i)] = fmt.Sprint(i)
		}
		invite := r.invite("laptop")
		_, err := r.over(transport).redeemInvite(t.Context(), invite, Expected{})
		must(t, err)
		if _, err := r.over(transport).Pull(t.Context(), PullOptions{}); !errors.Is(err, ErrNothingPublished) {
			t.Errorf("with nothing published: %v", err)
		}
		r.publish(1, content)
		_, err = r.over(transport).Pull(t.Context(), PullOptions{})
		must(t, err)
		_, err = r.over(transport).Attest(t.Context(), AttestOptions{})
		must(t, err)
		_, _, err = r.over(transport).NewReadToken(t.Context())
		must(t, err)
		me, err := r.over(transport).Me(t.Context())
		must(t, err)
		if len(me.Evidence) != 1 || me.Evidence[0].Receipt.Verdict != frost.Compliant || len(me.ReadTokensExpire) != 2 {
			t.Errorf("got %+v", me)
		}
		for _, path := range r.paths {
			if (path == frost.PathMCP) != (transport == "mcp") {
				t.Errorf("asked for %s", path)
			}
		}
		r.env = r.env.With("CCP_HOME=" + t.TempDir())
		if _, err := r.over(transport).redeemInvite(t.Context(), invite, Expected{}); fault.CodeOf(err) != fault.Spent {
			t.Errorf("a spent invite: %v", err)
		}
	})
}

func TestEdgeAndOutageReadTheSameOnBothTransports(t *testing.T) {
	eachTransport(t, func(t *testing.T, r *rig, transport string) {
		for status, want := range map[int]string{
			403: "a filter in front", 502: "cannot serve this now", 404: "is not ccpd",
		} {
			for _, path := range []string{frost.PathTrust, frost.PathMCP} {
				r.lie(path, func(w http.ResponseWriter, req *http.Request) {
					if !strings.HasPrefix(req.UserAgent(), "ccp/") {
						t.Errorf("user agent %q", req.UserAgent())
					}
					answer(status, "no")(w, req)
				})
			}
			_, err := r.over(transport).redeemInvite(t.Context(), r.invite(fmt.Sprint(status)), Expected{})
			if fault.CodeOf(err) != fault.Unreachable || !strings.Contains(err.Error(), want) {
				t.Errorf("HTTP %d: %v", status, err)
			}
		}
	})
}

func TestNoInviteIsSentOnABadBootstrap(t *testing.T) {
	eachTransport(t, func(t *testing.T, r *rig, transport string) {
		invite := r.invite("laptop")
		for _, c := range []struct {
			old, new string
			code     fault.Code
		}{
			{"END", "NOW", fault.Unreachable}, {"FROST/1", "FROST/2", fault.Refused},
			{"ed25519_only", "other", fault.Refused},
		} {
			path := map[string]string{"rest": frost.PathBootstrap, "mcp": frost.PathMCP}[transport]
			r.alter(path, func(reply []byte) []byte { return bytes.ReplaceAll(reply, []byte(c.old), []byte(c.new)) })
			altered := r.lies[path]
			r.lie(path, func(w http.ResponseWriter, req *http.Request) {
				w.Header().Set("Content-Type", "application/json")
				altered(w, req)
			})
			_, err := r.over(transport).redeemInvite(t.Context(), invite, Expected{})
			if fault.CodeOf(err) != c.code ||
				!strings.Contains(strings.Join(fault.Hints(err), " "), ccpdclient.InviteNotSent) {
				t.Errorf("%s: %v", c.new, err)
			}
		}
		r.honest()
		r.env = r.env.With("CCP_HOME=" + t.TempDir())
		r.enroll(invite) // with another key, so it was never spent
	})
}

func TestMeRefusesAForgedReceipt(t *testing.T) {
	r := enrolled(t)
	must(t, r.tryAttest())
	r.alter(frost.PathMe, func(reply []byte) []byte {
		return bytes.ReplaceAll(reply, []byte("compliant"), []byte("drifted"))
	})
	if _, err := r.host().Me(t.Context()); fault.CodeOf(err) != fault.Refused {
		t.Errorf("got %v", err)
	}
}

func TestMCPMemoryDoesNotGrowWithABlob(t *testing.T) {
	const size = 48 << 20
	r := newRig(t)
	blob := r.publish(1, files{"docs/big": strings.Repeat("x", size)}).Artifacts[0]
	live := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // empties pools
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := live()
	frames, err := r.over("mcp").dial(r.url).Blobs(t.Context(), []frost.Digest{blob.SHA256})
	must(t, err)
	defer frames.Close()
	must(t, frost.NewBlobReader(frames).Next(io.Discard, blob))
	if grown := live() - before; grown > size/4 {
		t.Errorf("client and server hold %d MiB more", grown>>20)
	}
}
