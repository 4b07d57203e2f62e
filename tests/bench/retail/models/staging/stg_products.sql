{{ config(indexes=[
    {'columns': ['product_id'], 'unique': true},
]) }}

select id as product_id, name as product_name, category, brand, price_cents, cost_cents,
    deleted_at
from {{ source('raw', 'products') }}
