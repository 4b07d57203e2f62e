# Only host and port concern ddlgate. `ddlgate exec` sets both variables.
shop:
  target: postgres
  outputs:
    postgres: &connection
      type: postgres
      host: "{{ env_var('DDLGATE_HOST', '127.0.0.1') }}"
      port: "{{ env_var('DDLGATE_PORT', '6543') | int }}"
      user: "{{ env_var('PGUSER', 'postgres') }}"
      password: "{{ env_var('PGPASSWORD', '') }}"
      dbname: "{{ env_var('PGDATABASE', 'postgres') }}"
      schema: shop
      threads: 4
    redshift:
      <<: *connection
      type: redshift
