select date_trunc('quarter', c.signed_up_on) as cohort, date_trunc('quarter', o.ordered_on) as quarter,
    count(distinct o.customer_id) as active_customers
from {{ ref('stg_customers') }} as c
join {{ ref('stg_orders') }} as o on o.customer_id = c.customer_id
where o.status = 'completed'
group by 1, 2
