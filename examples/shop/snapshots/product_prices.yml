snapshots:
  - name: product_prices
    relation: ref('products')
    config:
      unique_key: product_id
      strategy: check
      check_cols: [price_cents]
      post_hook: "{{ index_on('product_id') }}"
