select p.category, c.segment, sum(i.revenue_cents) as revenue_cents
from {{ ref('stg_order_items') }} as i
join {{ ref('stg_orders') }} as o on o.order_id = i.order_id
join {{ ref('stg_customers') }} as c on c.customer_id = o.customer_id
join {{ ref('stg_products') }} as p on p.product_id = i.product_id
where o.status = 'completed' and o.channel = 'web' and c.country = 'US'
group by 1, 2
