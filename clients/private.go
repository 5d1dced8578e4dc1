package clients

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"ccp/pkg/base/secret"
	"ccp/pkg/plan"
	"ccp/pkg/plan/splice"
)

// Quoter returns the function through which all words of the agent's program and of its servers go before
// they are shown or stored. It takes out what they repeat of the user's commands, URLs, headers, hooks and
// variables. It reads the agent's files only once there is something to quote.
func (a Agent) Quoter() func(said string) string {
	private := sync.OnceValue(a.privateValues)
	return func(said string) string {
		if said == "" {
			return ""
		}
		return private().Hide(withoutQuotedValues(said))
	}
}

// privateValues collects what stands where a credential may.
type privateValues struct {
	secret.Private
	folders []string // the home and the working directory, which are no secret
}

func (a Agent) privateValues() *privateValues {
	home, _ := a.Env.Home()
	p := &privateValues{folders: []string{a.Env.Dir, home}}
	vars, files := slices.Concat(a.Env.Vars, DotEnv(a.EnvFile)), []string{a.Config.Path, a.UsersConfig()}
	for _, f := range a.Inspect(a).Servers {
		p.addServer(f.Server)
		vars, files = append(vars, f.AgentVars...), append(files, f.File)
	}
	if reporter, ok := a.Client.(SelfReporter); ok {
		files = append(files, reporter.Sources(a, nil).Paths...)
	}
	if rewriter, ok := a.Client.(Rewriter); ok {
		for _, hook := range rewriter.OtherHooks(a) {
			files = append(files, hook.File)
		}
	}
	for _, pair := range slices.Compact(slices.Sorted(slices.Values(vars))) {
		p.addVariable(pair)
	}
	for _, path := range slices.Compact(slices.Sorted(slices.Values(files))) {
		p.addFile(path)
	}
	return p
}

func (p *privateValues) add(value string) {
	if strings.Contains(value, HookAdvice) || strings.HasSuffix(value, gateLauncherEnd) { // ccp's own words
		return
	}
	for _, folder := range p.folders {
		if filepath.IsAbs(value) && strings.HasPrefix(value, folder) {
			value = value[len(folder):]
			break
		}
	}
	p.Add(value)
}

// addServer adds an entry's values, with their variables filled in.
func (p *privateValues) addServer(s Server) {
	if secret.InName(s.Name) {
		p.add(s.Name)
	}
	p.add(s.URL)
	for i, word := range s.Command {
		if i > 0 || !secret.IsPath(word) {
			p.add(word)
		}
	}
	for _, values := range []map[string]secret.Value{s.Headers, s.Env} {
		for _, value := range values {
			p.add(value.Reveal())
		}
	}
}

// addVariable adds a variable of the environment, unless it only holds paths, hosts or prose.
func (p *privateValues) addVariable(pair string) {
	name, value, _ := strings.Cut(pair, "=")
	isPlain := filepath.IsAbs(value) || strings.Contains(value, " ") || strings.EqualFold(name, "NO_PROXY") ||
		slices.ContainsFunc(p.folders, func(folder string) bool { return strings.Contains(folder, value) })
	if !isPlain || secret.InSetting(name, value) {
		p.add(value)
	}
}

// addFile adds the private values of a config. Of one that does not parse, any part may be such a value.
func (p *privateValues) addFile(path string) {
	format, isConfig := formatOf(path)
	if !isConfig {
		return
	}
	data, _ := plan.ReadFile(path) // what cannot be read is not quoted either
	doc, err := splice.Parse(format, data)
	if err != nil {
		p.Add(strings.Fields(string(data))...)
		return
	}
	root, _ := doc.Get(nil)
	p.addSetting("", root, false)
}

func (p *privateValues) addSetting(key string, value any, below bool) {
	isPrivate := below || holdsPrivate(key)
	for _, member := range List(value) {
		p.addSetting(key, member, isPrivate)
	}
	for name, member := range Map(value) {
		p.addSetting(name, member, isPrivate)
	}
	text, _ := value.(string)
	isLabel := key == "type" || key == "matcher" || key == "command" && secret.IsPath(text)
	if text != "" && !isLabel && (isPrivate || secret.WorthHiding(key, text)) {
		p.add(text)
	}
}

// holdsPrivate reports whether a key is, in some agent's spelling, that of a command, URL, header or variable.
func holdsPrivate(key string) bool {
	key = strings.ToLower(key)
	return slices.ContainsFunc([]string{
		"command", "args", "hooks", "helper", "notify", "url", "params", "proxy", "headers", "env",
	}, func(ending string) bool { return strings.HasSuffix(key, ending) })
}
