select c.customer_id, date_trunc('month', p.paid_on) as month, sum(p.amount_cents) as invoiced_cents
from {{ ref('stg_payments') }} as p
join {{ ref('stg_orders') }} as o on o.order_id = p.order_id
join {{ ref('stg_customers') }} as c on c.customer_id = o.customer_id
where p.method = 'invoice' and p.status = 'captured' and c.segment in ('business', 'enterprise')
group by 1, 2
