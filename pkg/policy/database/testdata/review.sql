insert into users (name) values ('a')
insert into users select * from users returning id
insert into users (id, name) values (1, 'a') on conflict (id) do update set name = excluded.name
update users set name = 'a' where id = 1
update users u set (name, email) = ('a', 'b') where 1 = u.id
update users set active = false where created_at < now() - interval '1 year'
update users set active = false where now() - created_at > interval '1 year'
update users set name = '' where name is null
update users set active = true where not active
update orders set total = 0 where total > 0
update orders o set status = 'x' from users u where u.id = o.user_id and u.name = 'a'
update orders set status = 'x' from users where user_id = users.id
update users set name = v.name from (values (1, 'a')) v(id, name) where users.id = v.id
delete from users where id = $1
delete from public.users where public.users.id in (1, 2, 3)
delete from users where id = any(array[1, 2])
delete from users where id = 1 or id = 2 or email = 'a'
delete from users where 1 = 1 and id = 7
delete from users where id between 1 and 10
delete from users where id > 100
delete from users where id < 10 or id > 100
delete from users where (id, name) = (1, 'a')
delete from users where lower(email) = 'a' or data->>'plan' = 'free'
delete from users where email like '%@example.com'
delete from users where email ~ '^test'
delete from users where name similar to 'a%'
delete from users where 'x' = any(tags)
delete from users where data @> '{"a":1}'
delete from users where created_at::date = '2020-01-01'
delete from users where active is false
delete from users where not (id <> 1 and id <> 2)
delete from users where length(name) > 100
delete from orders where status <> 'paid'
delete from orders where status is null or status <> 'paid'
delete from users where id in (select user_id from banned)
delete from users where id in (select id from users where not active)
delete from users where id in (select users.id from users where not active)
delete from users where ctid in (select ctid from users limit 10)
delete from users where id = (select max(id) from users)
delete from users where id not in (select min(id) from users group by email)
delete from users where id in (select id from (select id, row_number() over (partition by email) n from users) d where n > 1)
delete from users a using users b where a.email = b.email and a.id > b.id
delete from users u where exists (select 1 from banned b where b.user_id = u.id)
delete from users where not exists (select 1 from orders where orders.user_id = users.id)
with old as (select id from users where not active) delete from users using old where users.id = old.id
with gone as (delete from users where id = 1 returning *) select * from gone
with added as (insert into banned values (1) returning *) select * from added
merge into users u using banned b on u.id = b.user_id when matched then delete when not matched then insert (id) values (b.user_id)
explain analyze insert into banned values (1)
explain update users set name = 'a' where id = 1
prepare p as select 1
select * into backup from users
select * into backup from users union select * from users
create table backup as select * from users
select * from users for update
select * from (select * from users for key share) u
select nextval('users_id_seq')
select setval('users_id_seq', 1)
select ('users_id_seq'::regclass).nextval
select p.pg_terminate_backend from generate_series(1, 9) p
select pg_terminate_backend(1)
select pg_advisory_lock(1)
select pg_sleep(100)
select pg_read_file('postgresql.conf')
select * from pg_ls_dir('.')
select set_config('role', 'postgres', false)
select pg_notify('a', 'b')
select txid_current()
select lo_create(0)
select my_function()
select public.lower('a')
select "LOWER"('a')
select 1 order by (select count(*) filter (where app.f()) from users)
select sum(1) over (partition by app.f())
select 1 operator(app.+) 1
select * from users tablesample custom (1)
create table t (id serial primary key, owner uuid default auth.uid() references users on delete cascade)
create index concurrently on users (email)
create or replace view v as select * from users
alter table users add column age int
alter table users alter column name drop not null, alter column name drop default
alter table users alter column id type bigint using id::bigint
alter table users rename to people
alter table users enable row level security
create policy own on users for delete using (auth.uid() = id)
create function f() returns int language sql as 'select 1'
create function f() returns int return 1
create function touch() returns trigger language plpgsql as $$ declare n int := 0; begin new.updated_at := now(); n = n + 1; if n > 0 then select count(*) into n from users; perform 1; end if; delete from banned where user_id = new.id; return new; end $$
create trigger t before update or delete or truncate on users execute function touch()
grant select, truncate on users to anon
revoke all on users from anon
create role r
create extension pg_trgm
comment on table users is 'drop table'
copy users from stdin
copy users to '/tmp/users'
set role postgres
set transaction read write
begin; select 1; commit
lock table users
vacuum users
analyze users
refresh materialized view v
listen a
declare c cursor with hold for select 1
delete from sessions where expires_at < now()
delete from users where deleted_at is not null
delete from users where "deletedAt" is not null
delete from jobs where last_error is not null
update users set active = false where not (banned_at is null)
delete from users where deleted_at is not null or archived_at is not null
delete from users where created_at + interval '30 days' < now()
update items set big = true where price * quantity > 1000
update items set old = true where substring(code, 1, 2) = 'XX' or left(name, 2) = 'XX' or round(price) = 5
update users set email = lower(email) where email <> lower(email)
create or replace function block() returns void language plpgsql as $$ declare ids app.accounts.id%type[]; begin ids[1] := 1; end $$
