package database

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Settings is the [server.NAME.database] table of a policy. The project
// boundary is in force once it lists a project or says where to find one.
type Settings struct {
	// SQLArgs names, for each tool that runs PostgreSQL, the argument that holds it.
	SQLArgs map[string]string `toml:"sql_args"`
	// ReadTools change nothing, and so may be used on a memory project.
	ReadTools []string `toml:"read_tools"`
	// AccountTools belong to no project.
	AccountTools []string `toml:"account_tools"`

	// ProjectArg is the argument that names the project, and ProjectArgs replaces
	// it for single tools.
	ProjectArg  string            `toml:"project_arg"`
	ProjectArgs map[string]string `toml:"project_args"`
	// ProjectFlag and ProjectParam fix the project in the server's command line
	// or in its URL's query.
	ProjectFlag  string `toml:"project_flag"`
	ProjectParam string `toml:"project_param"`
	// Project is for a server that reaches one database and does not say which.
	Project string `toml:"project"`

	Projects map[string]Project `toml:"projects"`
}

// A Project is a database that calls may reach.
type Project struct {
	Name        string `toml:"name"`
	Environment string `toml:"environment"`
	Purpose     string `toml:"purpose"`
	// Role tells approvers what the server's credential may do there.
	Role string `toml:"role"`
	// MemoryTables, if set, makes it a memory project with these tables.
	MemoryTables []string `toml:"memory_tables"`
}

// Validate reports the first setting that cannot work.
func (s *Settings) Validate() error {
	if s == nil {
		return nil
	}
	for _, args := range []map[string]string{s.SQLArgs, s.ProjectArgs} {
		for _, tool := range slices.Sorted(maps.Keys(args)) {
			if args[tool] == "" {
				return fmt.Errorf("the tool %q needs the name of an argument", tool)
			}
		}
	}
	if s.ProjectFlag != "" && !strings.HasPrefix(s.ProjectFlag, "-") {
		return fmt.Errorf("project_flag %q must start with its dashes", s.ProjectFlag)
	}
	if _, listed := s.Projects[s.Project]; s.Project != "" && !listed {
		return fmt.Errorf("project %q is not among the projects", s.Project)
	}
	for _, ref := range slices.Sorted(maps.Keys(s.Projects)) {
		p := s.Projects[ref]
		if strings.TrimSpace(p.Environment) == "" || strings.TrimSpace(p.Purpose) == "" {
			return fmt.Errorf("project %q needs an environment and a purpose", ref)
		}
		if p.MemoryTables != nil && len(p.MemoryTables) == 0 {
			return fmt.Errorf("memory_tables of project %q is empty: list its tables or remove the key", ref)
		}
		for _, name := range p.MemoryTables {
			if parts := strings.Split(name, "."); len(parts) > 2 || slices.Contains(parts, "") {
				return fmt.Errorf("memory table %q of project %q must be TABLE or SCHEMA.TABLE", name, ref)
			}
		}
	}
	return nil
}

// Merge lays a server's own settings over its preset's, adding to tables and
// lists. Either may be nil, and neither is changed.
func Merge(preset, own *Settings) *Settings {
	if preset == nil || own == nil {
		return cmp.Or(own, preset)
	}
	return &Settings{
		SQLArgs:      overlay(preset.SQLArgs, own.SQLArgs),
		ReadTools:    slices.Concat(preset.ReadTools, own.ReadTools),
		AccountTools: slices.Concat(preset.AccountTools, own.AccountTools),
		ProjectArg:   cmp.Or(own.ProjectArg, preset.ProjectArg),
		ProjectArgs:  overlay(preset.ProjectArgs, own.ProjectArgs),
		ProjectFlag:  cmp.Or(own.ProjectFlag, preset.ProjectFlag),
		ProjectParam: cmp.Or(own.ProjectParam, preset.ProjectParam),
		Project:      cmp.Or(own.Project, preset.Project),
		Projects:     overlay(preset.Projects, own.Projects),
	}
}

func overlay[V any](base, top map[string]V) map[string]V {
	out := make(map[string]V, len(base)+len(top))
	maps.Copy(out, base)
	maps.Copy(out, top)
	return out
}
