select h.delivered_on - o.ordered_on as days_to_deliver, count(*) as orders,
    count(*) filter (where o.status = 'returned') as returns
from {{ ref('stg_orders') }} as o
join {{ ref('stg_shipments') }} as h on h.order_id = o.order_id
where o.status <> 'cancelled'
group by 1
