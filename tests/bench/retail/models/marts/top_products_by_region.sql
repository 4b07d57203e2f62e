with sales as (
    select s.region, i.product_id, sum(i.revenue_cents) as revenue_cents
    from {{ ref('stg_order_items') }} as i
    join {{ ref('stg_orders') }} as o on o.order_id = i.order_id
    join {{ ref('stg_stores') }} as s on s.store_id = o.store_id
    where o.status = 'completed' and o.ordered_on >= date '2026-10-01'
    group by 1, 2
),

ranked as (
    select *, rank() over (partition by region order by revenue_cents desc) as place
    from sales
)

select r.region, r.place, p.product_name, r.revenue_cents
from ranked r
join {{ ref('stg_products') }} as p on p.product_id = r.product_id
where r.place <= 20
