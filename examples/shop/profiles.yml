# This profile leads to a ddlgate that is serving, or to `ddlgate exec --upstream`, which sets both
# variables. With PGHOST and PGPORT it leads to a warehouse, which plain `ddlgate exec` then serves.
shop:
  target: postgres
  outputs:
    postgres: &connection
      type: postgres
      host: "{{ env_var('DDLGATE_HOST', env_var('PGHOST', '127.0.0.1')) }}"
      port: "{{ env_var('DDLGATE_PORT', env_var('PGPORT', '6543')) | int }}"
      user: "{{ env_var('PGUSER', 'postgres') }}"
      password: "{{ env_var('PGPASSWORD', '') }}"
      dbname: "{{ env_var('PGDATABASE', 'postgres') }}"
      schema: shop
      threads: 4
    redshift:
      <<: *connection
      type: redshift
