select i.order_item_id, o.ordered_on, c.country, s.region, p.category, i.quantity, i.revenue_cents
from {{ ref('stg_order_items') }} as i
join {{ ref('stg_orders') }} as o on o.order_id = i.order_id
join {{ ref('stg_customers') }} as c on c.customer_id = o.customer_id
join {{ ref('stg_stores') }} as s on s.store_id = o.store_id
join {{ ref('stg_products') }} as p on p.product_id = i.product_id
where o.status = 'completed' and o.ordered_on >= date '2026-12-01'
