package database

import (
	_ "embed"
	"slices"
	"strings"
	"sync"
)

// Both lists are sorted, and come from pg_proc by way of TestFunctionLists.
var (
	//go:embed read_functions.txt
	readList string
	//go:embed acting_functions.txt
	actingList string

	// isReadFunction reports whether every built-in of that name only reads.
	isReadFunction = memberOf(&readList)
	// isActingFunction reports whether a built-in that does more than read takes
	// one argument, which lets "x.name" call it.
	isActingFunction = memberOf(&actingList)
)

func memberOf(list *string) func(string) bool {
	sorted := sync.OnceValue(func() []string { return strings.Fields(*list) })
	return func(name string) bool {
		_, found := slices.BinarySearch(sorted(), name)
		return found
	}
}

// destroys says why a function is destructive, in whichever schema, or returns "".
func destroys(name string) string {
	switch name {
	case "query_to_xml", "query_to_xmlschema", "query_to_xml_and_xmlschema", "cursor_to_xml", "ts_stat", "ts_rewrite",
		"dblink", "dblink_exec", "dblink_open", "dblink_send_query", "crosstab", "connectby",
		"schedule", "schedule_in_database", "alter_job", // pg_cron
		"exec", "exec_sql", "execute_sql", "run_sql", "eval":
		return "runs SQL that is given as text"
	case "lo_unlink", "lo_truncate", "lo_truncate64", "lo_export", "pg_file_write", "pg_file_unlink",
		"pg_drop_replication_slot", "pg_replication_origin_drop":
		return "removes or overwrites stored data"
	}
	return ""
}

// builtIn reports whether a dotted name can mean something in pg_catalog.
func builtIn(name []string) bool {
	return len(name) <= 1 || len(name) == 2 && name[0] == "pg_catalog"
}
