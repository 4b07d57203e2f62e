with billed as (
    select order_id, sum(revenue_cents) as billed_cents
    from {{ ref('stg_order_items') }} as i
    group by 1
),

paid as (
    select order_id, sum(amount_cents) as paid_cents
    from {{ ref('stg_payments') }} as p
    where status = 'captured'
    group by 1
)

select o.ordered_on, sum(b.billed_cents) as billed_cents, sum(p.paid_cents) as paid_cents
from {{ ref('stg_orders') }} as o
join billed b on b.order_id = o.order_id
left join paid p on p.order_id = o.order_id
where o.status = 'completed'
group by 1
