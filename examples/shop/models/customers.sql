{{ config(
    materialized='table',
    post_hook=[
        "{{ index_on('customer_id') }}",
        {"sql": "vacuum {{ this }}", "transaction": false},
    ],
) }}

select customer_id, min(ordered_on) as first_ordered_on, sum(amount_cents) as spent_cents
from {{ ref('stg_orders') }}
group by customer_id
