{{ config(indexes=[
    {'columns': ['store_id'], 'unique': true},
]) }}

select id as store_id, name as store_name, region, format, deleted_at
from {{ source('raw', 'stores') }}
