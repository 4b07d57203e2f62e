{{ config(
    materialized='table',
    post_hook=[
        "{{ index_on('ordered_on') }}",
        {"sql": "vacuum {{ this }}", "transaction": false},
    ],
) }}

select ordered_on, count(*) as orders, sum(amount_cents) as sales_cents
from {{ ref('stg_orders') }}
group by ordered_on
