package standin

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A Record is a made-up customer of the CRM.
type Record struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Status  string `json:"status"`
	Version int    `json:"version"`
}

type statusChange struct {
	RecordID string `json:"recordId"`
	Status   string `json:"status"`
}

type crm struct {
	mu      sync.Mutex
	records []Record
}

// NewCRM returns an MCP server with three records. It writes whatever it is told
// to: all that protects the records is what stands in front of it.
func NewCRM() *mcp.Server {
	c := &crm{records: []Record{
		{"R1", "Sample Bakery", "new", 1},
		{"R2", "חנות לדוגמה", "new", 1},
		{"R3", "Sample Garage", "contacted", 1},
	}}
	server := mcp.NewServer(&mcp.Implementation{Name: "crm", Version: "1"}, nil)
	addCRMTool(server, c, "list_records", "List the records, or the one with this id.", true, c.list)
	addCRMTool(server, c, "propose_status", "Show what a change of status would do.", true, c.propose)
	addCRMTool(server, c, "apply_status", "Change a record's status.", false, c.apply)
	return server
}

func addCRMTool[In any](server *mcp.Server, c *crm, name, description string, readOnly bool, do func(In) (any, error)) {
	tool := &mcp.Tool{Name: name, Description: description, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: readOnly}}
	mcp.AddTool(server, tool, func(_ context.Context, _ *mcp.CallToolRequest, in In) (*mcp.CallToolResult, any, error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		out, err := do(in)
		if err != nil {
			return nil, nil, err
		}
		text, err := json.Marshal(out)
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(text)}}}, nil, err
	})
}

func (c *crm) find(id string) (*Record, error) {
	i := slices.IndexFunc(c.records, func(r Record) bool { return r.ID == id })
	if i < 0 {
		return nil, errors.New("no such record")
	}
	return &c.records[i], nil
}

func (c *crm) list(in struct {
	ID string `json:"id,omitempty"`
}) (any, error) {
	if in.ID == "" {
		return c.records, nil
	}
	r, err := c.find(in.ID)
	return []*Record{r}, err
}

func (c *crm) propose(in statusChange) (any, error) {
	r, err := c.find(in.RecordID)
	if err != nil {
		return nil, err
	}
	return struct {
		statusChange
		From string `json:"from"`
	}{in, r.Status}, nil
}

func (c *crm) apply(in statusChange) (any, error) {
	r, err := c.find(in.RecordID)
	if err == nil {
		r.Status, r.Version = in.Status, r.Version+1
	}
	return r, err
}
