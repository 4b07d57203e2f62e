select s.region, o.channel, sum(i.revenue_cents) as revenue_cents
from {{ ref('stg_orders') }} as o
join {{ ref('stg_stores') }} as s on s.store_id = o.store_id
join {{ ref('stg_order_items') }} as i on i.order_id = o.order_id
where o.status = 'completed' and s.format = 'standard'
group by 1, 2
