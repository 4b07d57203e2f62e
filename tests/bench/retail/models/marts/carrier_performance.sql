select h.carrier, s.region, avg(h.delivered_on - h.shipped_on) as days_in_transit
from {{ ref('stg_shipments') }} as h
join {{ ref('stg_orders') }} as o on o.order_id = h.order_id
join {{ ref('stg_stores') }} as s on s.store_id = o.store_id
where o.status <> 'cancelled' and o.channel in ('web', 'app')
group by 1, 2
