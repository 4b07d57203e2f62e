{{ config(indexes=[
    {'columns': ['order_item_id'], 'unique': true},
    {'columns': ['order_id']},
    {'columns': ['product_id']},
]) }}

select id as order_item_id, order_id, product_id, quantity, discount_percent,
    quantity * price_cents * (100 - discount_percent) / 100 as revenue_cents, deleted_at
from {{ source('raw', 'order_items') }}
