select 1
SELECT * FROM users WHERE id = 1;
table users
values (1, 'a'), (2, 'b')
show search_path
show all
explain select * from users
explain (analyze, buffers, format json) select count(*) from orders
explain analyze verbose select 1
select 'drop table users; delete from users'
select $x$; truncate users; $x$ as "drop table"
select 1 -- ; drop table users
select /* /* nested */ ; drop table users; */ 1
select E'\'; drop table users; --'
select u.name, count(*), sum(o.total), round(avg(o.total), 2) from users u left join orders o on o.user_id = u.id group by 1 having count(*) > 0 order by 3 desc nulls last limit 10 offset 0
select distinct on (user_id) * from orders order by user_id, created_at desc fetch first 5 rows only
select * from users full join orders using (id) cross join banned natural join (select 1 one) b
with recent as materialized (select * from orders where created_at > now() - interval '30 days') select status, count(*) filter (where total > 5) from recent group by status
with recursive chain as (select id, manager_id from users union all select u.id, u.manager_id from users u join chain c on u.id = c.manager_id) search depth first by id set ord cycle id set looped using path select * from chain
select row_number() over w, rank() over w, dense_rank() over w, ntile(4) over w, lag(total) over w, lead(total, 1) over w, first_value(total) over w, percent_rank() over w, cume_dist() over w from orders window w as (partition by user_id order by created_at)
select sum(total) over (order by id rows between 2 preceding and current row) from orders
select status, user_id, grouping(status), sum(total) from orders group by grouping sets ((status), (user_id), ())
select status, sum(total) from orders group by rollup (status), cube (user_id)
select percentile_cont(0.5) within group (order by total), mode() within group (order by status), stddev(total), variance(total), corr(id, total), min(total), max(total) from orders
select string_agg(distinct name, ', ' order by name), array_agg(id), bool_or(active), bool_and(active), every(active) from users
select data->>'plan', data#>'{items,0}', data @> '{}', data ? 'plan', jsonb_typeof(data), jsonb_pretty(data), jsonb_set(data, '{a}', '1'), data['plan'], jsonb_exists(data, 'a') from users
select json_agg(json_build_object('id', id)), jsonb_agg(to_jsonb(u)), jsonb_object_agg(name, id) from users u
select key, value, row_to_json(users) from users, lateral jsonb_each_text(data)
select jsonb_array_elements(data->'items'), jsonb_path_query(data, '$.items[*]'), jsonb_array_length(data->'items'), jsonb_extract_path_text(data, 'plan'), jsonb_object_keys(data) from users
select * from jsonb_to_recordset('[{"a":1}]') as x(a int)
select tags[1], tags[1:2], cardinality(tags), array_length(tags, 1), array_to_string(tags, ','), 'a' = any(tags), tags && array['a'], array_append(tags, 'c'), array_cat(tags, tags), array_position(tags, 'a'), array_remove(tags, 'a') from users
select * from unnest(array[1, 2]) with ordinality as t(x, n)
select array(select id from users), row(1, 2), (u).name, (u).* from users u
select d::date from generate_series(current_date - 7, current_date, interval '1 day') d
select date_trunc('month', created_at), extract(year from created_at), date_part('dow', created_at), age(created_at), to_char(created_at, 'YYYY-MM'), created_at at time zone 'UTC', date(created_at), date_bin('1 hour', created_at, '2020-01-01') from orders
select now(), current_timestamp, localtime, clock_timestamp(), make_date(2020, 1, 1), make_interval(days => 1), to_timestamp(0), to_date('2020', 'YYYY'), justify_interval('40 days')
select (date '2020-01-01', date '2020-02-01') overlaps (date '2020-01-15', date '2020-03-01'), tstzrange(now(), null) @> now()
select lower(name), upper(name), initcap(name), length(name), char_length(name), trim(both from name), substring(name from 1 for 2), substr(name, 1), position('a' in name), overlay(name placing 'x' from 1), left(name, 1), right(name, 1), lpad(name, 5), reverse(name), repeat(name, 2) from users
select split_part(email, '@', 2), replace(email, 'a', 'b'), regexp_replace(email, '@.*', ''), regexp_match(email, 'a'), concat(name, 1), concat_ws(' ', name, email), format('%s', name), md5(email), encode(sha256('a'), 'hex'), string_to_array(email, '@'), starts_with(name, 'A'), strpos(name, 'A') from users
select * from users where name ilike 'a%' and email not like '%!_%' escape '!' and name similar to '(A|B)%' and email ~* 'example' and id between 1 and 5 and name is distinct from 'x' and active is true
select abs(-1), ceil(1.2), floor(1.2), trunc(1.2), mod(5, 2), power(2, 3), pow(2, 3), sqrt(4), ln(2), log(10), exp(1), sign(1), width_bucket(1, 0, 10, 5), div(5, 2)
select case when active then 'y' else 'n' end, coalesce(name, ''), nullif(id, 0), greatest(1, id), least(1, id), cast(id as numeric(10, 2)), name collate "C" from users
select id from users where exists (select from orders where user_id = users.id) and id not in (select user_id from banned) and id >= all (select 0)
select id from users union select id from orders intersect select 1 except select 2
select * from users tablesample bernoulli (50) repeatable (1) order by random()
select gen_random_uuid(), b'101', 1.5e3, null, true
select ts_rank(to_tsvector(name), plainto_tsquery('ann')), ts_headline(name, websearch_to_tsquery('ann')) from users
select xmlelement(name a, xmlforest(name)), xpath('/a', '<a/>') from users
select table_name, column_name, data_type from information_schema.columns where table_schema = 'public' order by ordinal_position
select c.relname, pg_size_pretty(pg_total_relation_size(c.oid)), pg_relation_size(c.oid), pg_indexes_size(c.oid), obj_description(c.oid, 'pg_class'), pg_catalog.pg_get_userbyid(c.relowner) from pg_catalog.pg_class c where pg_catalog.pg_table_is_visible(c.oid) and relname operator(pg_catalog.~) '^users$'
select attname, format_type(atttypid, atttypmod), pg_get_expr(adbin, adrelid), col_description(attrelid, attnum) from pg_attribute left join pg_attrdef on (adrelid, adnum) = (attrelid, attnum) where attrelid = 'users'::regclass
select pg_get_constraintdef(oid), pg_get_indexdef(conindid) from pg_constraint
select pg_get_viewdef('pg_tables'), pg_get_functiondef('now'::regproc), to_regclass('users'), pg_get_serial_sequence('users', 'id'), pg_typeof(1)
select * from pg_policies, pg_indexes, pg_stat_user_tables
select pid, state, pg_blocking_pids(pid), now() - query_start from pg_stat_activity
select version(), current_database(), current_user, session_user, current_schema(), current_setting('work_mem'), has_table_privilege('users', 'select'), pg_database_size(current_database()), pg_is_in_recovery()
select nextval, setval from (select 1 nextval, 2 setval) t
select ((((((((((((((1))))))))))))))
copy (select * from users) to stdout with (format csv, header)
