select date_trunc('month', o.ordered_on) as month, p.category, sum(i.revenue_cents) as revenue_cents
from {{ ref('stg_order_items') }} as i
join {{ ref('stg_orders') }} as o on o.order_id = i.order_id
join {{ ref('stg_products') }} as p on p.product_id = i.product_id
where o.status = 'completed' and o.ordered_on >= date '2026-01-01'
group by 1, 2
