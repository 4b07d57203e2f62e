select c.customer_id, c.segment, count(*) as orders, min(o.ordered_on) as first_ordered_on,
    sum(p.amount_cents) as paid_cents
from {{ ref('stg_customers') }} as c
join {{ ref('stg_orders') }} as o on o.customer_id = c.customer_id
join {{ ref('stg_payments') }} as p on p.order_id = o.order_id
where o.status = 'completed' and p.status = 'captured'
group by 1, 2
