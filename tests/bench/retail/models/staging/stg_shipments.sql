{{ config(indexes=[
    {'columns': ['shipment_id'], 'unique': true},
    {'columns': ['order_id']},
]) }}

select id as shipment_id, order_id, carrier, shipped_at::date as shipped_on,
    delivered_at::date as delivered_on, deleted_at
from {{ source('raw', 'shipments') }}
