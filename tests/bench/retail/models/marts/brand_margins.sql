select p.brand, sum(i.revenue_cents) as revenue_cents,
    sum(i.revenue_cents - i.quantity * p.cost_cents) as margin_cents
from {{ ref('stg_order_items') }} as i
join {{ ref('stg_products') }} as p on p.product_id = i.product_id
group by 1
