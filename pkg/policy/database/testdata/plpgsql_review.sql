create function f() returns void language plpgsql as $$ declare s app.status; n int; begin select 'new', 1 into s, n; end $$
create function f() returns void language plpgsql as $$ declare s mood; n int; begin select 'ok', 1 into strict s, n; end $$
create function f() returns void language plpgsql as $$ declare s constant "app"."status"[] not null default '{}'; t app.status array; begin t[1] := s[1]; end $$
create function f() returns void language plpgsql as $$ declare a app.accounts%rowtype; b app.accounts.id%type := 1; begin a.id := b; select 1, 'new' into a.id, a.status; end $$
create function f() returns void language plpgsql as $$ declare a app.accounts := null; l app.accounts[]; begin a.id = 1; l[1].id := 2; foreach a in array l loop null; end loop; end $$
create function f() returns void language plpgsql as $$ declare e app.email collate "C" := 'a'; n numeric(10, 2); d timestamp with time zone; begin /* declare */ declare x app.status; begin null; end; end $$
create function f() returns void language plpgsql as $$ declare c no scroll cursor (s app.status, n numeric(3, 1)) for select id from app.accounts where status = s; r refcursor; begin open c('new', 1); open r for select 1; for x in c('new', 2) loop x.id := 1; end loop; end $$
create function f(s app.status, i app.accounts.id%type, variadic more app.status[]) returns app.status language plpgsql as $$ begin select 'new', 1 into s, i; return s; end $$
create function app.f(a app.accounts, c refcursor) returns setof app.accounts language plpgsql as $$ declare b alias for $1; d alias for c; begin b.id := 1; f.a.id := 2; open d for select 1; return next a; return query select * from app.accounts; end $$
create function f(out a app.accounts) language plpgsql as $$ begin a.id := 1; return; end $$
create function f(out s app.status, out n int) returns record language plpgsql as $$ begin select 'new', 1 into s, n; end $$
create function f() returns table (s app.status) language plpgsql as $$ begin s := 'new'; return next; end $$
create function f(p int) returns table (id int, s app.status) language plpgsql as $$ #variable_conflict use_column⏎declare x app.status; begin return query update app.accounts set status = x where id = p returning id, status; end $$
create function f() returns app.accounts.id%type language plpgsql as $$ <<top>> declare ok boolean; a app.accounts; begin ok := 1 = 2; ok = make_interval(days := 1) > '1h'; top.a.id := 1; get diagnostics a.id = row_count; return 1; end $$
create procedure p(inout s app.status) language plpgsql as $$ begin s := 'new'; end $$
create function f(accounts app.status) returns int language plpgsql as 'declare n int; begin select accounts.status, accounts.id into accounts, n from app.accounts; raise notice ''%'', n; return n; end'
create function f(p_id int) returns void language plpgsql as $$ begin delete from app.accounts where p_id = id; end $$
CREATE OR REPLACE FUNCTION "app"."audit"() RETURNS "trigger" LANGUAGE "plpgsql" SECURITY DEFINER SET "search_path" TO '' AS $_$⏎DECLARE⏎  v_row app.accounts; -- the copy⏎BEGIN⏎  IF (TG_OP = 'UPDATE') THEN v_row.id = NEW.id; NEW.status := 'new'::app.status; END IF;⏎  INSERT INTO app.accounts VALUES (v_row.*);⏎  RETURN NEW;⏎END;⏎$_$
create function f() returns event_trigger language plpgsql as $$ declare r record; s app.status; begin for r in select * from pg_event_trigger_ddl_commands() loop raise notice '%', tg_tag; end loop; end $$
create or replace function block() returns void language plpgsql as $$ BEGIN CREATE TYPE "app"."role" AS ENUM('a', 'b'); EXCEPTION WHEN duplicate_object THEN null; END $$
create or replace function block() returns void language plpgsql as $EF$ BEGIN IF NOT EXISTS(SELECT 1 FROM pg_namespace WHERE nspname = 'x') THEN CREATE SCHEMA x; END IF; END $EF$
create or replace function block() returns void language plpgsql as $$ declare s app.status := 'new'; begin update app.accounts set status = s where id = 7; return; end $$
create or replace function block() returns void language plpgsql as $a$ begin create function g() returns void language plpgsql as $b$ declare s app.status; begin null; end $b$; end $a$
