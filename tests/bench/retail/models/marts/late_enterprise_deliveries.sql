select o.order_id, c.email, h.carrier, h.delivered_on - o.ordered_on as days_to_deliver
from {{ ref('stg_orders') }} as o
join {{ ref('stg_customers') }} as c on c.customer_id = o.customer_id
join {{ ref('stg_shipments') }} as h on h.order_id = o.order_id
where c.segment = 'enterprise' and o.status = 'completed' and h.delivered_on > o.ordered_on + 7
