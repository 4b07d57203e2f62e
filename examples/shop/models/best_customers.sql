{{ config(
    materialized='materialized_view' if target.type == 'postgres' else 'view',
    post_hook="{{ index_on('customer_id') }}",
) }}

select customer_id, spent_cents
from {{ ref('customers') }}
where spent_cents > 40000
