select o.ordered_on, o.channel, sum(i.quantity) as units, sum(i.revenue_cents) as revenue_cents
from {{ ref('stg_orders') }} as o
join {{ ref('stg_order_items') }} as i on i.order_id = o.order_id
where o.status = 'completed'
group by 1, 2
