select c.customer_id, c.email
from {{ ref('stg_customers') }} as c
where c.segment = 'consumer'
    and not exists (
        select 1
        from {{ ref('stg_orders') }} as o
        where o.customer_id = c.customer_id
            and o.status = 'completed'
            and o.ordered_on >= date '2026-07-01'
    )
