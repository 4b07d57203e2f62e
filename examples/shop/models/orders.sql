{{ config(
    materialized='incremental',
    post_hook=[
        "{{ index_on('order_id') }}",
        "{{ index_on('customer_id') }}",
        {"sql": "vacuum {{ this }}", "transaction": false},
    ],
) }}

select * from {{ ref('stg_orders') }}
{% if is_incremental() %}
where order_id > (select max(order_id) from {{ this }})
{% endif %}
