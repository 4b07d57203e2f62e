{{ config(materialized='view') }}

-- A thousand made-up orders, in SQL that both warehouses accept.
with digits as (
    {% for digit in range(10) %}
    select {{ digit }} as digit {{ 'union all' if not loop.last }}
    {% endfor %}
),

numbers as (
    select 100 * hundreds.digit + 10 * tens.digit + ones.digit + 1 as n
    from digits as hundreds, digits as tens, digits as ones
)

select
    n as order_id,
    n % 97 + 1 as customer_id,
    date '2026-01-01' + n / 40 as ordered_on,
    product_id,
    price_cents * (n % 3 + 1) as amount_cents
from numbers
join {{ ref('products') }} on product_id = n % 5 + 1
