select p.category, avg((o.status = 'returned')::int) as return_rate
from {{ ref('stg_order_items') }} as i
join {{ ref('stg_orders') }} as o on o.order_id = i.order_id
join {{ ref('stg_products') }} as p on p.product_id = i.product_id
where o.status in ('completed', 'returned')
group by 1
