with numbered as (
    select customer_id, channel,
        row_number() over (partition by customer_id order by ordered_on, order_id) as order_number
    from {{ ref('stg_orders') }} as o
    where status = 'completed'
)

select c.country, n.channel, count(*) as customers
from numbered n
join {{ ref('stg_customers') }} as c on c.customer_id = n.customer_id
where n.order_number = 1
group by 1, 2
