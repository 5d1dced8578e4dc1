package httpx

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestFetchDoesNotWaitForAnEventStreamToEnd(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}))
	defer server.Close()
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, nil)
	if reply, err := Fetch(New(Options{}), req, 100); err != nil || reply.Status != http.StatusOK {
		t.Errorf("got %v, %v", reply, err)
	}
}
