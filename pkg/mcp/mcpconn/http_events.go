package mcpconn

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"

	"ccp/pkg/mcp/wire"
)

const (
	defaultRetry = time.Second
	minRetry     = 50 * time.Millisecond
	maxRetry     = 30 * time.Second
	maxResumes   = 3 // failed attempts in a row
)

// An eventStream is the state of server-sent events that outlasts a connection.
type eventStream struct {
	lastID string
	retry  time.Duration
	// onEndpoint, if set, takes the data of HTTP+SSE's endpoint events.
	onEndpoint func([]byte)
}

// read passes the data of each message event to take, until that returns true
// or the stream ends.
func (s *eventStream) read(body io.Reader, take func([]byte) bool) (done bool, err error) {
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, wire.MaxMessage)
	lines.Split(eventLines())
	var data []byte
	kind, id := "", s.lastID
	for lines.Scan() {
		field, value, _ := bytes.Cut(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")), []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch string(field) {
		case "data":
			data = append(append(data, value...), '\n')
			if len(data) > wire.MaxMessage {
				return false, wire.ErrTooLarge
			}
		case "event":
			kind = string(value)
		case "id":
			id = string(value)
		case "retry":
			if ms, err := strconv.ParseUint(string(value), 10, 31); err == nil {
				s.retry = max(time.Duration(ms)*time.Millisecond, minRetry)
			}
		}
		if len(lines.Bytes()) > 0 {
			continue
		}
		s.lastID = id
		if (kind == "" || kind == "message") && len(bytes.TrimSpace(data)) > 0 {
			done = take(data)
		} else if kind == "endpoint" && s.onEndpoint != nil {
			s.onEndpoint(data)
		}
		if done {
			return true, nil
		}
		data, kind = nil, ""
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return false, wire.ErrTooLarge
	}
	return false, lines.Err()
}

// eventLines splits at CR, LF or CRLF, and looks at each byte of a long line once.
func eventLines() bufio.SplitFunc {
	searched, afterCR := 0, false
	return func(data []byte, _ bool) (int, []byte, error) {
		start := 0
		if afterCR && len(data) > 0 && data[0] == '\n' {
			start = 1
		}
		from := max(searched, start)
		end := len(data)
		for _, c := range []byte("\n\r") {
			if i := bytes.IndexByte(data[from:end], c); i >= 0 {
				end = from + i
			}
		}
		searched = end
		if end == len(data) {
			return 0, nil, nil
		}
		searched, afterCR = 0, data[end] == '\r'
		return end + 1, data[start:end], nil
	}
}

// readStream reads the stream that answers a request. Before 2026-07-28 a server may
// close it early, and the client picks it up again with GET.
func (p *httpPipe) readStream(ctx context.Context, resp *http.Response, take func([]byte) bool, resumable bool) error {
	s, session := &eventStream{retry: defaultRetry}, p.currentSession()
	done, err := s.read(resp.Body, take)
	if done { // Reading to the end keeps the connection for the next request.
		defer time.AfterFunc(noticeWait, func() { _ = resp.Body.Close() }).Stop()
		_, _ = io.Copy(io.Discard, resp.Body)
	}
	for failures := 0; !done && resumable && s.lastID != "" && failures < maxResumes; failures++ {
		if errors.Is(err, wire.ErrTooLarge) || within(ctx.Done(), min(s.retry, maxRetry)) {
			break
		}
		if p.currentSession() != session { // Another session's events have other numbers.
			break
		}
		var status int
		status, done, err = p.get(ctx, s, take)
		if status == http.StatusOK {
			failures = -1
		}
	}
	return err
}

// get reads a GET stream. It returns the status, which is 200 only for a stream and
// 0 with no response, and whether take is done.
func (p *httpPipe) get(ctx context.Context, s *eventStream, take func([]byte) bool) (int, bool, error) {
	req := p.request(ctx, http.MethodGet, nil)
	req.Header.Set("Accept", "text/event-stream")
	if s.lastID != "" {
		req.Header.Set("Last-Event-ID", s.lastID)
	}
	resp, err := p.do(req, nil)
	if err != nil {
		return 0, false, p.target.unreachable(p.url, err)
	}
	defer func() { _ = resp.Body.Close() }()
	switch {
	case resp.StatusCode != http.StatusOK:
		return resp.StatusCode, false, nil
	case !isStream(resp):
		return http.StatusNotAcceptable, false, nil
	}
	done, err := s.read(resp.Body, take)
	return http.StatusOK, done, err
}

// relay passes on a parsed message that no exchange waits for.
func (p *httpPipe) relay(m *wire.Message, err error) {
	if err != nil {
		p.target.refuse(p, p.to, m, err)
	} else {
		p.to.Receive(m)
	}
}

// listen relays what a session's server sends outside any request, for as long
// as the session lasts and the server offers a stream for that.
func (p *httpPipe) listen(session string) {
	s := &eventStream{retry: defaultRetry}
	for pause := s.retry; p.currentSession() == session; pause *= 2 {
		status, _, _ := p.get(p.life, s, func(data []byte) bool {
			p.relay(p.parse(data))
			return false
		})
		if status == http.StatusOK {
			pause = s.retry
		} else if status != 0 && status < 500 {
			return
		}
		pause = min(pause, maxRetry)
		if within(p.life.Done(), pause) {
			return
		}
	}
}
