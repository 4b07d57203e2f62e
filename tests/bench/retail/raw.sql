-- A shop's raw data over two years, the same on every run. The names in braces are row counts.
-- Some customers and products are far more popular than others. One row in 97 is marked as deleted.
select setseed(0.5);
create schema raw;

create table raw.stores as
select id, 'Store ' || id as name,
    (array['north', 'south', 'east', 'west', 'central'])[1 + id % 5] as region,
    case when id % 10 = 0 then 'outlet' else 'standard' end as format
from generate_series(1, {stores}) as id;

create table raw.products as
select id, 'Product ' || id as name,
    (array['kitchen', 'garden', 'toys', 'books', 'sports', 'beauty', 'office', 'pets'])[1 + id % 8]
        as category,
    'Brand ' || id % 150 as brand,
    (500 + random() * 9500)::int as price_cents,
    (200 + random() * 3000)::int as cost_cents
from generate_series(1, {products}) as id;

create table raw.customers as
select id, 'Customer' || id || '@example.com' as email,
    (array['us', 'gb', 'de', 'fr', 'ca', 'nl', 'se', 'ie'])[1 + floor(8 * random() ^ 2)] as country,
    (array['consumer', 'business', 'enterprise'])[1 + floor(3 * random() ^ 4)] as segment,
    timestamp '2023-01-01' + random() * interval '730 days' as created_at
from generate_series(1, {customers}) as id;

create table raw.orders as
select id,
    1 + floor({customers} * random() ^ 1.5)::int as customer_id,
    1 + floor({stores} * random())::int as store_id,
    timestamp '2025-01-01' + id::float / {orders} * interval '729 days' as created_at,
    (array['completed', 'returned', 'cancelled'])[1 + floor(3 * random() ^ 8)] as status,
    (array['web', 'app', 'store'])[1 + floor(3 * random() ^ 1.5)] as channel
from generate_series(1, {orders}) as id;

create table raw.order_items as
select row_number() over () as id, orders.id as order_id,
    1 + floor({products} * random() ^ 2)::int as product_id,
    1 + floor(4 * random() ^ 3)::int as quantity,
    (500 + random() * 9500)::int as price_cents,
    case when random() < 0.2 then 15 else 0 end as discount_percent
from raw.orders, generate_series(0, orders.id % 3);

create table raw.payments as
select id, id as order_id,
    (array['card', 'wallet', 'invoice', 'gift_card'])[1 + floor(4 * random() ^ 3)] as method,
    case when random() < 0.03 then 'failed' else 'captured' end as status,
    (1000 + random() * 25000)::int as amount_cents,
    created_at + random() * interval '2 days' as created_at
from raw.orders;

create table raw.shipments as
select id, id as order_id,
    (array['post', 'courier', 'freight'])[1 + floor(3 * random() ^ 2)] as carrier,
    created_at + interval '1 day' as shipped_at,
    created_at + interval '2 days' + random() ^ 4 * interval '10 days' as delivered_at
from raw.orders;

do $$ declare name regclass; begin
    for name in select oid from pg_class where relnamespace = 'raw'::regnamespace loop
        execute format('alter table %s add deleted_at date', name);
        execute format('update %s set deleted_at = current_date where mod(id, 97) = 0', name);
    end loop;
end $$;
