select o.order_id, o.customer_id, o.ordered_on
from {{ ref('stg_orders') }} as o
left join {{ ref('stg_payments') }} as p on p.order_id = o.order_id and p.status = 'captured'
where o.status = 'completed' and p.payment_id is null
