package gemini

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"ccp/clients"
	"ccp/pkg/base/safefile"
	"ccp/pkg/policy"
	"ccp/pkg/policy/program"
)

type event struct {
	clients.Event
	Name   string `json:"hook_event_name"`
	Prompt string `json:"prompt"`
	MCP    struct {
		Server string `json:"server_name"`
		Tool   string `json:"tool_name"`
	} `json:"mcp_context"`
}

// IsPrompt implements clients.PromptHook.
func (Client) IsPrompt(data []byte) bool {
	var e event
	return clients.Decode(data, &e) == nil && e.Name == beforePrompt
}

// ReadEvent implements clients.Hooks.
func (Client) ReadEvent(a clients.Agent, data []byte) ([]policy.Call, error) {
	var e event
	if err := clients.Decode(data, &e); err != nil {
		return nil, err
	}
	a.Env.Dir = cmp.Or(e.Dir, a.Env.Dir)
	if e.Name == beforePrompt {
		return attachments(a, e), nil
	}
	call, err := e.Call(a, map[string]policy.Kind{
		"run_shell_command": policy.Shell, "write_file": policy.Write, "replace": policy.Write,
		"read_file": policy.Read, "read_many_files": policy.Read, "list_directory": policy.Read,
		"glob": policy.Read, "grep_search": policy.Read,
	})
	if err != nil {
		return nil, err
	}
	if e.MCP.Server != "" {
		call.Kind, call.Server, call.Tool = policy.MCP, e.MCP.Server, e.MCP.Tool
		return []policy.Call{call}, nil
	}
	if name, ok := strings.CutPrefix(e.Tool, "mcp_"); ok { // as of a server that only a subagent has
		start, _, cut := strings.Cut(name, "...")
		call = clients.AsMCP(call, start, "_", 0, slices.Collect(maps.Keys(readSettings(a).entries())))
		call.Cut = cut
		return []policy.Call{call}, nil
	}
	isSearch := slices.Contains([]string{"list_directory", "glob", "grep_search"}, e.Tool) ||
		e.Tool == "read_many_files" && clients.Arguments(call).Texts("include") != nil
	if call, err = a.WithTarget(call, isSearch); err != nil {
		return nil, err
	}
	return ownToolCalls(a, call), nil
}

// ownToolCalls completes the call of one of Gemini's own tools.
func ownToolCalls(a clients.Agent, call policy.Call) []policy.Call {
	input := clients.Arguments(call)
	dirs := spellings(a, input.Text("dir_path"))
	switch call.Tool {
	case "run_shell_command":
		if a.Env.OS == "windows" {
			call.Language = program.PowerShell
		}
		if input.Text("dir_path") != "" {
			call.Workspace, call.Dir = a.Env.Dir, dirs[0]
		}
	case "read_file", "write_file", "replace":
		file := input.Text("file_path")
		if file != "" {
			call.Paths = spellings(a, file)
		}
		if call.Tool == "replace" && !filepath.IsAbs(file) && !slices.ContainsFunc(call.Paths, safefile.Exists) {
			call.Paths = append(call.Paths, namesakes(a.Env.Dir, call.Paths)...)
		}
	case "list_directory":
		call.Paths, call.Search = dirs, &policy.Search{Globs: []string{"*"}, NamesOnly: true}
	case "glob":
		return each(dirs, func(dir string) policy.Call {
			call.Paths = []string{dir}
			return a.AsListing(call, input.Text("pattern"))
		})
	case "grep_search":
		return each(dirs, func(dir string) policy.Call {
			return search(a, call, dir, input.Text("include_pattern"), input["no_ignore"] != true)
		})
	case "read_many_files":
		ignores := clients.Map(input["file_filtering_options"])["respect_git_ignore"] != false
		if patterns := input.Texts("include"); patterns != nil {
			return each(patterns, func(glob string) policy.Call { return search(a, call, dirs[0], glob, ignores) })
		}
	case "list_mcp_resources":
		call = clients.AsRequest(call, input.Text("serverName"), policy.ListResources)
	case "read_mcp_resource":
		if servers := resourceServers(a, input.Text("uri")); servers != nil {
			return each(servers, func(name string) policy.Call { return asResource(call, name, input.Text("uri")) })
		}
	}
	return []policy.Call{call}
}

func each(texts []string, call func(string) policy.Call) []policy.Call {
	calls := make([]policy.Call, len(texts))
	for i, text := range texts {
		calls[i] = call(text)
	}
	return calls
}

// spellings returns the absolute paths that a tool may take a name for. Gemini drops NUL bytes and
// a leading @, decodes %XX, and takes ~ for a plain name.
func spellings(a clients.Agent, name string) []string {
	name = strings.ReplaceAll(name, "\x00", "")
	names := []string{cmp.Or(name, ".")}
	if rest, ok := strings.CutPrefix(name, "@"); ok {
		names = append(names, strings.TrimLeft(rest, `/\`))
	}
	var paths []string
	for _, name := range names {
		if strings.HasPrefix(name, "~") {
			paths = append(paths, a.PathFrom(a.Env.Dir, "./"+name))
		}
		paths = append(paths, a.PathFrom(a.Env.Dir, name))
	}
	for _, written := range paths {
		if decoded, err := url.PathUnescape(written); err == nil && decoded != written {
			paths = append(paths, filepath.Clean(decoded))
		}
	}
	return paths
}

// namesakes returns the files below root whose paths end as one of the missing ones does, for
// the replace tool edits such a file in its place. Gemini looks in the nearest 50 folders that are not ignored.
func namesakes(root string, missing []string) []string {
	const maxFolders = 2000
	var found []string
	queue := []string{root}
	for i := 0; i < min(len(queue), maxFolders); i++ {
		entries, _ := os.ReadDir(queue[i]) // what ccp cannot list, Gemini cannot either
		for _, e := range entries {
			path := filepath.Join(queue[i], e.Name())
			ends := func(name string) bool {
				end, _ := filepath.Rel(root, name)
				return e.Name() == filepath.Base(name) && strings.HasSuffix(path, end)
			}
			if e.IsDir() && e.Name() != ".git" && e.Name() != "node_modules" {
				queue = append(queue, path)
			} else if slices.ContainsFunc(missing, ends) {
				found = append(found, path)
			}
		}
	}
	return found
}

// search makes call a read of the files below dir that a pattern selects. Gemini hands the pattern to
// whichever of rg, git grep and grep it finds, so this covers what any of them would read.
func search(a clients.Agent, call policy.Call, dir, pattern string, usesIgnoreFiles bool) policy.Call {
	call.Paths, call.Search = []string{dir}, &policy.Search{UsesIgnoreFiles: usesIgnoreFiles}
	if pattern == "" || strings.HasPrefix(pattern, "!") || strings.HasPrefix(pattern, ":") {
		call.Search.Globs = []string{"!.git/"}
		return call
	}
	listing := a.AsListing(call, pattern)
	call.Paths = listing.Paths
	switch glob := listing.Search.Globs[0]; {
	case glob == "" || glob == "." || glob == "..":
		call.Paths = []string{a.PathFrom(dir, pattern)}
	case strings.Contains(glob, "*"): // For git, a * also matches slashes.
		parts := strings.Split(glob, "*")
		start, end := parts[0], "*"+parts[len(parts)-1]
		call.Search.Globs = []string{glob, path.Base(glob)}
		if !strings.Contains(glob, "{") && !strings.Contains(end, "/") {
			call.Search.Globs = append(call.Search.Globs, start+"*/**/"+end)
		}
	default:
		call.Search.Globs = []string{glob, glob + "/**"}
	}
	return call
}

// resourceServers returns those from which Gemini may read a resource, given as SERVER:URI or as a
// URI alone, which it takes from whichever server lists it.
func resourceServers(a clients.Agent, uri string) []string {
	var names []string
	for _, f := range a.Inspect(a).Servers {
		if rest, ok := strings.CutPrefix(uri, f.Name+":"); ok && strings.Contains(rest, ":") && rest[0] != '/' {
			return []string{f.Name}
		}
		if f.Off == nil {
			names = append(names, f.Name)
		}
	}
	return names
}

func asResource(call policy.Call, server, uri string) policy.Call {
	if rest, ok := strings.CutPrefix(uri, server+":"); ok && !strings.HasPrefix(rest, "/") {
		uri = rest
	}
	call.Input = inputOf("uri", uri)
	return clients.AsRequest(call, server, policy.ReadResource)
}

func inputOf(key, value string) json.RawMessage {
	input, _ := json.Marshal(map[string]string{key: value}) // strings always marshal
	return input
}

// attachments returns a call for each file and resource that an @ has added to a prompt. Gemini has
// read them by now, and sends them only if the hook allows it.
func attachments(a clients.Agent, e event) []policy.Call {
	typed, attached, ok := strings.Cut(e.Prompt, "--- Content from referenced files ---")
	if !ok {
		return nil
	}
	// A picture has no heading, so only its mention names it.
	matches := slices.Concat(regexp.MustCompile(`(?m)^Content from @(.+):$`).FindAllStringSubmatch(attached, -1),
		regexp.MustCompile(`@(\S+)`).FindAllStringSubmatch(typed, -1))
	var calls []policy.Call
	seen := map[string]bool{}
	for _, m := range matches {
		name, call := m[1], policy.Call{Client: a.ID(), Session: e.Session, Dir: a.Env.Dir, ByUser: true}
		if seen[name] {
			continue
		}
		seen[name] = true
		file := a.PathFrom(call.Dir, name)
		if info, err := os.Stat(file); err == nil && !info.IsDir() {
			call.Kind, call.Paths = policy.Read, []string{file}
			call.Tool, call.Input = "read_file", inputOf("file_path", file)
			calls = append(calls, call)
		} else if servers := resourceServers(a, name); len(servers) == 1 && strings.HasPrefix(name, servers[0]+":") {
			calls = append(calls, asResource(call, servers[0], name))
		}
	}
	return calls
}
