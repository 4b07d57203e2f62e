sources:
  - name: raw
    tables:
      - name: customers
      - name: order_items
      - name: orders
      - name: payments
      - name: products
      - name: shipments
      - name: stores
