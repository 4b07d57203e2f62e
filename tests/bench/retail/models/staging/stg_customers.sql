{{ config(indexes=[
    {'columns': ['customer_id'], 'unique': true},
]) }}

select id as customer_id, lower(email) as email, upper(country) as country, segment,
    created_at::date as signed_up_on, deleted_at
from {{ source('raw', 'customers') }}
