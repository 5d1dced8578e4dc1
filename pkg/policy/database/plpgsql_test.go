package database

import "testing"

func TestPLpgSQLIsClassedWhateverItsTypes(t *testing.T) {
	for _, class := range []Class{Review, Destructive} {
		for _, sql := range lines(t, "plpgsql_"+class.String()) {
			if got := Classify(sql); got.Class != class {
				t.Errorf("%s\n\tis %s (%s), want %s", sql, got.Class, got.Why, class)
			}
		}
	}
}

// The server compiles each function.
func TestPostgreSQLTakesThePLpgSQLThatIsReviewed(t *testing.T) {
	conn := connect(t)
	_, err := conn.Exec(t.Context(), `create schema app; create type app.status as enum ('new');
		create type mood as enum ('ok'); create domain app.email as text;
		create table app.accounts (id int, status app.status)`)
	if err != nil {
		t.Fatal(err)
	}
	for _, sql := range lines(t, "plpgsql_review") {
		if _, err := conn.Exec(t.Context(), "begin; "+sql); err != nil {
			t.Errorf("%s: %v", sql, err)
		}
		if _, err := conn.Exec(t.Context(), "rollback"); err != nil {
			t.Fatal(err)
		}
	}
}
