package ccpdclient_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"ccp/pkg/base/fault"
	"ccp/pkg/frost/ccpdclient"
)

func dial(t *testing.T, handler http.HandlerFunc) *ccpdclient.Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	client := ccpdclient.New(server.URL, nil)
	t.Cleanup(client.Close)
	return client
}

func TestAStreamedUploadThatGetsNoAnswerIsGivenUp(t *testing.T) {
	client := dial(t, func(_ http.ResponseWriter, req *http.Request) {
		_, _ = io.Copy(io.Discard, req.Body)
		<-req.Context().Done()
	})
	client.IdleTimeout = 50 * time.Millisecond
	_, err := client.Read(t.Context(), ccpdclient.Request{Path: "/up", Body: io.MultiReader(strings.NewReader("data"))})
	if fault.CodeOf(err) != fault.Unreachable {
		t.Errorf("got exit %d, %v", fault.CodeOf(err), err)
	}
}

func TestAProxysSizeLimitIsNoOutage(t *testing.T) {
	client := dial(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusRequestEntityTooLarge) })
	_, err := client.Read(t.Context(), ccpdclient.Request{Path: "/v1/attest", Body: "data"})
	if fault.CodeOf(err) != fault.Failed || !strings.Contains(fault.Describe(err), "raise its limit for /v1/attest") {
		t.Errorf("got exit %d, %s", fault.CodeOf(err), fault.Describe(err))
	}
}
