{{ config(indexes=[
    {'columns': ['payment_id'], 'unique': true},
    {'columns': ['order_id']},
]) }}

select id as payment_id, order_id, method, status, amount_cents, created_at::date as paid_on,
    deleted_at
from {{ source('raw', 'payments') }}
