{{ config(
    materialized='table',
    post_hook=[
        "{{ index_on('product_id') }}",
        {"sql": "vacuum {{ this }}", "transaction": false},
    ],
) }}

select product_id, count(*) as orders, sum(amount_cents) as sales_cents
from {{ ref('stg_orders') }}
group by product_id
