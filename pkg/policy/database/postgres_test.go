package database

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"

	"ccp/pkg/testkit/testenv"
)

var update = flag.Bool("update", false, "write the function lists from the server's pg_proc")

func connect(t *testing.T) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), testenv.Postgres(t))
	if err != nil {
		t.Fatal(err)
	}
	return conn
}

// harmless functions are volatile only because their answer changes.
const harmless = `clock_timestamp timeofday random random_normal array_sample array_shuffle
	gen_random_uuid uuidv4 uuidv7
pg_get_wait_events pg_sequence_last_value current_query
pg_database_size pg_indexes_size pg_relation_size pg_table_size pg_tablespace_size pg_total_relation_size
pg_partition_ancestors pg_partition_tree pg_blocking_pids pg_lock_status pg_is_in_recovery pg_jit_available
pg_current_wal_lsn pg_current_wal_flush_lsn pg_current_wal_insert_lsn
pg_last_wal_receive_lsn pg_last_wal_replay_lsn pg_last_xact_replay_timestamp`

// The second pattern matches stable functions that take a transaction id, run
// queries or compile code. Plumbing for types and operators is left out.
const builtIns = `
select proname::text,
  bool_and(provolatile <> 'v' or proname = any($1))
    and proname !~ '^(txid_current|pg_current_xact_id)$|_to_xml|_validator$',
  bool_or(pronargs - pronargdefaults <= 1 and pronargs >= 1)
from pg_proc p
where pronamespace = 'pg_catalog'::regnamespace
  and not exists (select from unnest(proargtypes::oid[] || prorettype) t
			where t::regtype::text ~ 'internal|trigger|handler|cstring')
group by proname
having bool_or(provolatile = 'v' or proname ~ '^(json|array_cat|starts_with)'
			or coalesce(obj_description(oid, 'pg_proc'), '')
  !~ '^(implementation of .* operator$|I/O|aggregate |less-equal-greater|hash$|(larger|smaller) of two)')
order by proname`

const listedVersion = "18."

func TestBuiltInsOfNewerReleasesRead(t *testing.T) {
	for _, name := range []string{"any_value", "date_add", "uuid_extract_timestamp", "uuidv7", "array_sort"} {
		if !isReadFunction(name) {
			t.Errorf("%s is not listed; update the lists from PostgreSQL %sx", name, listedVersion)
		}
	}
}

func TestFunctionLists(t *testing.T) {
	conn := connect(t)
	rows, _ := conn.Query(t.Context(), builtIns, strings.Fields(harmless))
	var (
		read, acting []string
		name         string
		reads, unary bool
	)
	if _, err := pgx.ForEachRow(rows, []any{&name, &reads, &unary}, func() error {
		if reads {
			read = append(read, name)
		} else if unary {
			acting = append(acting, name)
		}
		if !*update && !reads && isReadFunction(name) {
			t.Errorf("%s is listed as reading, and the server disagrees", name)
		}
		if !*update && !reads && unary && !isActingFunction(name) {
			t.Errorf("%s acts and can be spelt as a field, and is not listed", name)
		}
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	if !*update && !strings.HasPrefix(conn.PgConn().ParameterStatus("server_version"), listedVersion) {
		return // another release has other functions
	}
	for file, want := range map[string][]string{"read_functions.txt": read, "acting_functions.txt": acting} {
		if *update {
			if err := os.WriteFile(file, []byte(strings.Join(want, "\n")+"\n"), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		got, err := os.ReadFile(file)
		if diff := cmp.Diff(want, strings.Fields(string(got))); err != nil || diff != "" || !slices.IsSorted(want) {
			t.Errorf("%s differs from pg_proc (%v); run this test with -update\n%s", file, err, diff)
		}
	}
}

const schema = `
create table users (id serial primary key, name text, email text, active bool,
			tags text[], data jsonb, created_at timestamptz, manager_id int);
create table orders (id serial primary key, user_id int references users,
			total numeric, status text, created_at timestamptz);
create table banned (user_id int);
insert into users values (1, 'Ann', 'ann@example.com', true, '{a,b}', '{"plan":"pro","items":[1]}', now(), null),
			(2, 'Bo', 'bo@example.com', false, '{}', '{}', now(), 1);
insert into orders values (1, 1, 10, 'paid', now()), (2, 2, 5, 'open', now());`

func TestEveryReadRunsInAReadOnlyTransaction(t *testing.T) {
	conn := connect(t)
	if _, err := conn.Exec(t.Context(), schema); err != nil {
		t.Fatal(err)
	}
	readOnly := func(sql string) error {
		return pgx.BeginTxFunc(t.Context(), conn, pgx.TxOptions{AccessMode: pgx.ReadOnly}, func(tx pgx.Tx) error {
			_, err := tx.Exec(t.Context(), sql)
			return err
		})
	}
	if readOnly("select nextval('users_id_seq')") == nil {
		t.Fatal("the transaction takes writes")
	}
	for _, sql := range statements(t, Read) {
		if err := readOnly(sql); err != nil {
			t.Errorf("%s: %v", sql, err)
		}
	}
}
