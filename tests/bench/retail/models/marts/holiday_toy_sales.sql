select o.ordered_on, p.brand, sum(i.quantity) as units
from {{ ref('stg_order_items') }} as i
join {{ ref('stg_orders') }} as o on o.order_id = i.order_id
join {{ ref('stg_products') }} as p on p.product_id = i.product_id
where p.category = 'toys' and o.ordered_on between date '2026-11-15' and date '2026-12-24'
group by 1, 2
