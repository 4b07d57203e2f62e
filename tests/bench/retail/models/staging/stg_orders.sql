{{ config(indexes=[
    {'columns': ['order_id'], 'unique': true},
    {'columns': ['customer_id']},
    {'columns': ['ordered_on']},
]) }}

select id as order_id, customer_id, store_id, created_at::date as ordered_on, status, channel,
    deleted_at
from {{ source('raw', 'orders') }}
