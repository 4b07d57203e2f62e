{#
  An index with a fixed name. On a rebuild the old table still owns that name when the hook runs,
  so `if not exists` skips the index, and then the old table is dropped. Redshift has no indexes.
#}
{% macro index_on(column) %}
  {% if target.type == 'postgres' %}
    create index if not exists {{ this.name }}_by_{{ column }} on {{ this }} ({{ column }})
  {% endif %}
{% endmacro %}
