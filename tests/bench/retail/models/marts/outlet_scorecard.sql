select s.store_name, count(distinct o.customer_id) as customers, sum(p.amount_cents) as paid_cents
from {{ ref('stg_stores') }} as s
join {{ ref('stg_orders') }} as o on o.store_id = s.store_id
join {{ ref('stg_payments') }} as p on p.order_id = o.order_id
where s.format = 'outlet' and p.status = 'captured'
group by 1
