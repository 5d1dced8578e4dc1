package codex

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"ccp/clients"
	"ccp/pkg/base/check"
	"ccp/pkg/base/host"
)

// Probe implements clients.Client. No `codex mcp` command connects, so it asks
// the app server, which needs no login or model.
func (Client) Probe(ctx context.Context, r *clients.Runner, names []string) []check.Result {
	server, err := startAppServer(ctx, r)
	if err == nil {
		defer server.stop()
	}
	var results []check.Result
	for _, name := range names {
		failure := err
		if err == nil {
			failure = server.connect(name)
		}
		results = append(results, r.Connected(name, failure))
	}
	return results
}

// An appServer is a running `codex app-server`, which speaks JSON lines.
type appServer struct {
	in     *json.Encoder
	out    *json.Decoder
	stop   func()
	why    func() string // stops it, and says why it failed
	lastID int
}

type request struct {
	ID     int    `json:"id,omitempty"`
	Method string `json:"method"`
	Params any    `json:"params,omitempty"`
}

func startAppServer(ctx context.Context, r *clients.Runner, flags ...string) (*appServer, error) {
	cmd, cancel, err := r.Command(ctx, append([]string{"app-server"}, flags...)...)
	if err != nil {
		return nil, err
	}
	stderr := host.Capture{Limit: 64 << 10}
	cmd.Stderr = &stderr
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err = errors.Join(inErr, outErr); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		cancel()
		return nil, err
	}
	s := &appServer{in: json.NewEncoder(stdin), out: json.NewDecoder(io.LimitReader(stdout, 64<<20))}
	s.stop = func() {
		_ = stdin.Close() // lets it shut its databases in order
		defer time.AfterFunc(2*time.Second, cancel).Stop()
		_ = cmd.Wait()
		cancel()
	}
	s.why = func() string {
		s.stop()
		return clients.Output{Stderr: r.Redact(stderr.String()), Exit: cmd.ProcessState.ExitCode()}.Summary()
	}
	type clientInfo struct {
		Name    string `json:"name"`
		Version string `json:"version"`
	}
	hello := struct {
		ClientInfo clientInfo `json:"clientInfo"`
	}{clientInfo{"ccp", host.Version}}
	if err = s.call("initialize", hello, &struct{}{}); err == nil {
		err = s.in.Encode(request{Method: "initialized"})
	}
	if err != nil {
		s.stop()
		return nil, err
	}
	return s, nil
}

func (s *appServer) call(method string, params, result any) error {
	s.lastID++
	err := s.in.Encode(request{s.lastID, method, params})
	for err == nil {
		var reply struct {
			ID     any
			Method string
			Result json.RawMessage
			Error  *struct{ Message string }
		}
		if err = s.out.Decode(&reply); err != nil || reply.Method != "" || reply.ID != float64(s.lastID) {
			continue
		}
		if reply.Error != nil {
			return errors.New(reply.Error.Message)
		}
		return json.Unmarshal(reply.Result, result)
	}
	return fmt.Errorf("`codex app-server` gave no answer: %s", s.why())
}

func (s *appServer) connect(name string) error {
	type status struct {
		Name       string
		Tools      map[string]json.RawMessage
		ToolsError string
	}
	var list struct{ Data []status }
	query := struct {
		ServerName string `json:"serverName"`
		Detail     string `json:"detail"`
	}{name, "toolsAndAuthOnly"}
	if err := s.call("mcpServerStatus/list", query, &list); err != nil {
		return err
	}
	// Older releases ignore serverName and list every server.
	i := slices.IndexFunc(list.Data, func(s status) bool { return s.Name == name })
	switch {
	case i < 0:
		return errors.New("it has no such server")
	case list.Data[i].ToolsError != "" || len(list.Data[i].Tools) == 0:
		return errors.New(cmp.Or(list.Data[i].ToolsError, "it sees no tools"))
	}
	return nil
}
