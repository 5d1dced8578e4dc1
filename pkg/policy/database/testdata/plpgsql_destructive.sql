create function f(s app.status) returns app.status language plpgsql as $$ declare a app.accounts; begin delete from app.accounts; return s; end $$
create function f() returns void language plpgsql as $$ declare a app.accounts := dblink_exec('drop table t'); begin a.id := 1; end $$
create function f() returns void language plpgsql as $$ declare a record default dblink_exec('drop table t'); begin null; end $$
create function f() returns void language plpgsql as $$ declare c cursor (s app.status) for delete from app.accounts returning id; begin open c('new'); end $$
create function f(s text default dblink_exec('drop table t')) returns void language plpgsql as $$ begin null; end $$
create function f(everything boolean) returns void language plpgsql as $$ begin delete from app.accounts where everything; end $$
create function f() returns trigger language plpgsql as $$ begin delete from app.accounts where tg_op = 'DELETE'; return old; end $$
create or replace function block() returns void language plpgsql as $$ declare n int := 1; begin delete from app.accounts where n = 1; end $$
create or replace function block() returns void language plpgsql as $$ declare "N" int := 1; begin delete from app.accounts where "N" in (select 1); end $$
create or replace function block() returns void language plpgsql as $$ begin for i in 1..2 loop update app.accounts set id = 0 where i = 1; end loop; end $$
create or replace function block() returns void language plpgsql as $$ declare s app.status; begin null; exception when others then truncate app.accounts; end $$
create or replace function block() returns void language plpgsql as $$ declare s app.status; begin execute format('drop table %I', 't'); end $$
create or replace function block() returns void language plpgsql as $$ begin do $a$ begin drop table t; end $a$; end $$
create or replace function block() returns void language plpgsql as $$ begin call p(); end $$
create or replace function block() returns void language plpgsql as $$ declare l int[]; begin l[dblink_exec('drop table t')] := 1; end $$
create or replace function block() returns void language plpgsql as $$ begin perform 1 >> declare from dblink_exec('drop table t'); end $$
create or replace function block() returns void language plpgsql as $$ begin raise notice 'x' using hint = dblink_exec('drop table t'); end $$
create or replace function block() returns void language plpgsql as $$ begin assert true, dblink_exec('drop table t'); end $$
create or replace function block() returns void language plpgsql as $$ begin case 1 when dblink_exec('drop table t') then null; end case; end $$
