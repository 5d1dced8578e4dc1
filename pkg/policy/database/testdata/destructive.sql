drop table users
DrOp /* x */ TABLE if exists a.b, c cascade
select 1 --␍; drop table users
select '\'; drop table users; --'
drop schema app
drop view v
drop index i
drop function f(int)
drop type t
drop policy p on users
drop trigger t on app.users
drop extension e
drop cast (int as text)
drop database d
drop role r
drop owned by r
drop tablespace t
drop subscription s
truncate users
alter table users drop column name
alter table users add column a int, drop b
alter table users drop constraint c
alter domain d drop constraint c
alter type t drop attribute a
alter table users alter column name type text using null
delete from users
update users set name = 'a'
delete from users where true
delete from users where 1 = 1
delete from users where 'a' <> 'b'
delete from users where not false
delete from users where 't'
delete from users where id = id
delete from users u where u.id = id + 0
delete from users where (id, name) = (id, name)
delete from users where id is not distinct from id
delete from users where id between id and id
delete from users where id in (id, 1)
delete from users where lower(name) = lower(name)
delete from users where id = coalesce(null, id)
delete from users where id * 0 = 0
delete from users where id - id = 0
delete from users where id % 1 = 0
delete from users where id = 1 or true
delete from users where id = 1 or 2 > 1
delete from users where not (id = 1 and false)
delete from users where (id = 1 or true) and (1 = 1)
delete from users where id is not null
delete from users where not (id is null)
delete from users where users is not null
delete from users where id is null or id is not null
delete from users where id is distinct from null
delete from users where active or not active
delete from users where active = true or active = false
delete from users where active in (true, false)
delete from users where (id = 1) is not null
delete from users where name = 'a' or name <> 'a'
delete from users where name <> 'a' or name <> 'b'
delete from users where id > 5 or id <= 5
delete from users where id < 6 or (id > 5 or name = 'a')
delete from users where name like 'a%' or name not like 'a%'
delete from users where (active and id = 1) or not active or id <> 1
delete from users where name like '%'
delete from users where name ilike '%_%'
delete from users where name like any (array['%'])
delete from users where name like '%' escape '!'
delete from users where name similar to '%'
delete from users where name ~ '.*'
delete from users where name ~ ''
delete from users where name >= ''
delete from users where id > 0
delete from users where -1 < id
delete from users where id >= 1
delete from users where id <> 0
delete from users where id not in (-1)
delete from users where id != '00000000-0000-0000-0000-000000000000'
delete from users where id between 0 and 2147483647
delete from users where length(name) >= 0
delete from users where created_at > '1970-01-01'
delete from users where created_at < 'infinity'
delete from users where data @> '{}'
delete from users where now() > '2020-01-01'
delete from users where random() < 2
delete from users where case when id = 1 then true else true end
delete from users where exists (select 1)
delete from users where exists (select 1 from orders where status = 'paid')
delete from users where exists (select 1 from users u where u.id = users.id)
delete from users where exists (select count(*) from orders o where o.user_id = users.id)
delete from users where id in (select id from users)
delete from users where id in (select id from users where true limit all)
delete from users where id in (select 1 union select id from users)
delete from users where id in (select id)
delete from users where id in (select users.id from orders)
delete from users where id = (select users.id)
delete from users where id = any(array(select id from users))
delete from users where id <= (select max(id) from users)
with everyone as (select id from users) delete from users where id in (select id from everyone)
delete from users using orders where orders.id = 1
delete from users using orders where status = 'paid'
delete from users using users b where b.id = 1
delete from users a using users b where a.id = b.id
update users set name = 'a' from (select * from users) s where s.id = users.id
delete from users where current of c
with gone as (delete from users returning *) select count(*) from gone
with a as (update users set name = '' returning id) insert into banned select id from a
create table t as with gone as (delete from users returning *) select * from gone
explain analyze delete from users
prepare p as delete from users
copy (delete from users returning *) to stdout
create rule r as on insert to orders do also (select 1; delete from users)
merge into users using banned on true when matched then delete
merge into users u using users s on u.id = s.id when matched then update set name = ''
merge into users u using banned b on u.id = b.user_id when not matched by source then delete
create function f() returns void language sql as 'delete from users'
create function f() returns void begin atomic delete from users; end
create function f() returns void language plpgsql as $$ begin if true then truncate users; end if; end $$
create function f() returns void language plpgsql as $$ begin execute 'drop' || ' table users'; end $$
create function f() returns setof int language plpgsql as $$ begin return query execute 'x'; end $$
create function f() returns void language plpython3u as 'pass'
do $$ begin null; end $$
call p()
execute p
explain analyze execute p
load 'library'
copy users to program 'cat'
set standard_conforming_strings = off
select query_to_xml('select 1', true, true, '')
select * from extensions.dblink('db', 'drop table users') as t(a int)
select ('select 1'::text).ts_stat
select cron.schedule('* * * * *', 'truncate users')
select lo_unlink(1)
delete from users where created_at <= now()
delete from users where created_at is not null
delete from users where email is not null
delete from users where is_deleted is not null
delete from users where deleted_at is not null or deleted_at is null
delete from users where deleted_at is not null or deleted_at is distinct from '2020-01-01'
delete from users where coalesce(deleted_at, now()) is not null
delete from users where created_at < now() + interval '1 day'
delete from users where id * 0 = 0
delete from users where id - id = 0
delete from users where left(name, 0) = ''
delete from users where email = lower(email)
delete from users where upper(email) <> lower(email)
