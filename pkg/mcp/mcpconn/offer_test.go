package mcpconn_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"ccp/pkg/base/rawjson"
	"ccp/pkg/mcp/mcpconn"
	"ccp/pkg/mcp/wire"
)

func TestAnOfferIsReadWholeFromAServerWithNoHandshake(t *testing.T) {
	const tool = `{"name":"a", "vendor":1.0}`
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		m, _ := wire.Parse(body)
		reply := wire.Answer(m.ID, rawjson.Value(`{"instructions":"Be kind.","tools":[`+tool+`]}`))
		if m.Revision() == "" {
			reply = wire.Failure(m.ID, wire.InvalidRequest, "unsupported revision")
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(reply.Raw)
	}))
	defer server.Close()
	offer, err := mcpconn.Dialer{}.Offer(t.Context(), mcpconn.Target{URL: server.URL})
	if err != nil || offer.Instructions != "Be kind." || len(offer.Tools) != 1 || string(offer.Tools[0]) != tool {
		t.Errorf("got %q, %v", offer, err)
	}
}
