package standin

import (
	"context"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// anyPort is the address of a free port on loopback.
const anyPort = "127.0.0.1:0"

// connKey finds a request's connection in its context.
type connKey struct{}

// An httpServer can stop and come back on the same port.
type httpServer struct {
	handler http.Handler
	open    atomic.Int32 // connections

	mu       sync.Mutex
	addr     string
	listener net.Listener
	server   *http.Server
}

func (s *httpServer) start() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	listener, err := net.Listen("tcp", s.addr)
	if err != nil {
		return err
	}
	s.addr, s.listener = listener.Addr().String(), listener
	s.server = &http.Server{Handler: s.handler, ConnState: s.count, ReadHeaderTimeout: 10 * time.Second}
	s.server.ConnContext = func(ctx context.Context, c net.Conn) context.Context {
		return context.WithValue(ctx, connKey{}, c)
	}
	go s.server.Serve(listener) //nolint:errcheck // it ends when stop closes it
	return nil
}

func (s *httpServer) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.server != nil {
		s.server.Close()
		s.listener.Close() // Serve may not have taken it over yet
	}
}

func (s *httpServer) count(_ net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		s.open.Add(1)
	case http.StateClosed, http.StateHijacked:
		s.open.Add(-1)
	}
}

// idle reports whether no connection is open or waiting to be accepted. Connections are
// accepted in order, so once a new one is answered, every earlier one has been counted.
func (s *httpServer) idle() bool {
	s.mu.Lock()
	address := s.addr
	s.mu.Unlock()
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return s.open.Load() == 0 // it is stopped
	}
	defer func() { _ = conn.Close() }()
	if _, err := io.WriteString(conn, "HEAD / HTTP/1.1\r\nHost: "+address+"\r\n\r\n"); err != nil {
		return false
	}
	_, err = conn.Read(make([]byte, 1))
	return err == nil && s.open.Load() == 1
}
