select c.country, p.method, count(*) as payments, sum(p.amount_cents) as paid_cents
from {{ ref('stg_payments') }} as p
join {{ ref('stg_orders') }} as o on o.order_id = p.order_id
join {{ ref('stg_customers') }} as c on c.customer_id = o.customer_id
where p.status = 'captured'
group by 1, 2
