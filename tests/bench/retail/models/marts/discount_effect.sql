select o.channel, i.discount_percent, avg(i.quantity) as units_per_line
from {{ ref('stg_order_items') }} as i
join {{ ref('stg_orders') }} as o on o.order_id = i.order_id
where o.status = 'completed' and o.ordered_on between date '2026-01-01' and date '2026-06-30'
group by 1, 2
