"""Which texts the index rule recognises, and that the client cannot tell from the replies."""

import pytest

from support import messages
from support.comparison import Comparison
from support.swap import AS_DBT, RENAME, TABLE, commented

# Longer than the proxy gives to the grammar.
LONG_STRING = "'" + "x" * 100_000 + "'"
STRINGS_ESCAPE = {"standard_conforming_strings": "off"}


def table_named(name):
    return f"create table {name} (a int); create index on {name} (a)"


@pytest.mark.parametrize(
    "text",
    [
        RENAME,
        RENAME.upper(),
        f"\n\t {RENAME} ;\n",
        'alter table "public"."t" rename to "t__dbt_backup"',
        'alter table"t"rename to"t__dbt_backup"',
        "alter table if exists t rename to t__dbt_backup",
        "alter table only t rename to t__dbt_backup",
        "alter table if exists only (public . t) rename to t__dbt_backup",
        "alter table t * rename to t__dbt_backup",
        "alter table t rename to other__dbt_backup",
        r'alter table U&"\0074" rename to U&"t__dbt!005fbackup" uescape ' "'!'",
        commented(RENAME),
        f"-- it's a comment; really\n{RENAME} -- and another",
        "alter/* a /* nested; */ one */table--\nt/**/rename\r\nto\ft__dbt_backup/* end */",
    ],
)
def test_every_spelling_of_the_rename_frees_the_names(compare, send, text):
    replies = compare.statements(TABLE, text, send=send)

    assert replies.tags == ["ALTER TABLE"]
    assert compare.db.indexes() == []


@pytest.mark.parametrize(
    "name",
    [
        '"Mixed Case"',
        '"a""b"',
        '"a.b"',
        '"it\'s"',
        '"a\\"',
        '"$ddlgate$"',
        '"%s %I @arguments"',
        '"; select 1; --"',
        '"table"',
        '"123"',
        "if",
        "rename",
        "Größe",
        '"注文😀"',
        "x" * 70,
    ],
)
@pytest.mark.parametrize("strings", ["on", "off"])
def test_any_name_will_do_for_the_schema_the_table_and_the_index(compare, name, strings):
    setup = f"create schema {name}; {table_named(f'{name}.{name}')}"
    text = f"alter table {compare.db.dbname}.{name}.{name} rename to t__dbt_backup"

    replies = compare.statements(setup, text, standard_conforming_strings=strings, **AS_DBT)

    assert replies.tags == ["ALTER TABLE"]
    assert compare.db.indexes() == []


@pytest.mark.parametrize("kind", ["table", "materialized view", "materialized view if exists"])
def test_a_materialized_view_gives_up_its_names(compare, send, kind):
    setup = "create materialized view m as select 1 a; create index m_a on m (a)"

    replies = compare.statements(setup, f"alter {kind} m rename to m__dbt_backup", send=send)

    assert replies.errors == []
    assert compare.db.indexes() == []


def test_a_backup_name_that_loses_its_suffix_to_truncation_still_counts(compare, send):
    name = "注" * 20
    text = f'alter table "{name}" rename to "{name}__dbt_backup"'

    replies = compare.statements(table_named(name), text, send=send)

    assert [notice["C"] for notice in replies.notices] == ["42622"]
    assert compare.db.indexes() == []


@pytest.mark.parametrize(
    "text",
    [
        f"{RENAME}; select 1",
        f"select 1; {RENAME}",
        f";;select ';'; ; {RENAME};; values (2);",
        f"begin; set transaction isolation level serializable; {RENAME}; commit",
        f"create index made_just_now on t (b); {RENAME}",
        f"alter table t rename to u; {RENAME.replace(' t ', ' u ')}",
        f"{RENAME}; {table_named('u')}; alter table u rename to u__dbt_backup",
        f"copy (select 1) to stdout; {RENAME}; copy (select 2) to stdout",
        f"do $$ begin raise notice 'mine'; end $$; {RENAME}; drop table if exists missing",
        f"create rule r as on insert to t do also (select 1; select 2); {RENAME}",
        pytest.param(
            f"create function f() returns int begin atomic select 1; select 2; end; {RENAME}",
            marks=pytest.mark.needs_postgres(14),
        ),
        rf"select 'a\', E'b\'c\\', $q$;'$q$; {RENAME}",
    ],
)
@pytest.mark.parametrize("tail", ["", f"select length({LONG_STRING});"], ids=["short", "long"])
def test_the_rename_is_found_anywhere_in_a_message(compare, tail, text):
    replies = compare.statements(TABLE, f"{text};{tail}", **AS_DBT)

    assert replies.errors == []
    assert compare.db.indexes() == []


def test_a_long_message_may_use_the_words_begin_and_atomic_as_names(compare):
    text = f"select {LONG_STRING} is null as begin_date, 1 as atomic_id; {RENAME}"

    assert compare.statements(TABLE, text).errors == []
    assert compare.db.indexes() == []


def test_the_rename_is_found_behind_a_copy_from_the_client(compare):
    replies = compare.pipeline(
        TABLE,
        messages.query(f"copy t from stdin; {RENAME}"),
        messages.copy_data("1\tone\n"),
        messages.COPY_DONE,
    )

    assert replies.tags == ["COPY 1", "ALTER TABLE"]
    assert compare.db.indexes() == []


@pytest.mark.parametrize(
    "text",
    [
        f"select '; {RENAME}; '",
        f"select $$; {RENAME}; $$",
        rf"select E'\'; {RENAME}; --'",
        f"select 'one'\n'; {RENAME}; '",
        f'select 1 as "; {RENAME}; "',
        f"select 1 -- ; {RENAME}",
        f"select 1 /* /* */ ; {RENAME}; */",
        f"select {LONG_STRING} is null, '; {RENAME}; '",
        f"create function f() returns void language sql as 'select 1; {RENAME}'",
        "alter table t rename a to t__dbt_backup",
        "alter table t rename column a to t__dbt_backup",
        "alter index t_a rename to t_a__dbt_backup; alter index t_a__dbt_backup rename to t_a",
        "alter table t rename to t__dbt_backup_old",
        "alter table t rename to archive /* __dbt_backup */",
    ],
    ids=lambda text: text[-70:],
)
@pytest.mark.parametrize("strings", ["on", "off"])
def test_the_same_words_elsewhere_trigger_nothing(compare, text, strings):
    replies = compare.statements(TABLE, text, standard_conforming_strings=strings)

    assert replies.errors == []
    assert compare.db.indexes() == ["t_a"]


@pytest.mark.parametrize(
    ("text", "renames_when"),
    [(rf"select 'a\'; {RENAME}; --'", "on"), (rf"select 'a\' -- '; {RENAME}", "off")],
)
@pytest.mark.parametrize("strings", ["on", "off"])
def test_a_backslash_means_what_the_server_takes_it_to_mean(compare, text, renames_when, strings):
    setting = messages.query(f"set standard_conforming_strings = {strings}")

    replies = compare.pipeline(TABLE, setting, messages.query(text))

    renamed = strings == renames_when
    assert ("ALTER TABLE" in replies.tags) == renamed
    assert compare.db.indexes() == ([] if renamed else ["t_a"])


@pytest.mark.parametrize(
    ("text", "sqlstate"),
    [
        (f"select missing; {RENAME}", "42703"),
        (f"{RENAME}; select missing", "42703"),
        (f"select 'größe 注文'; {RENAME}; select '😀', missing", "42703"),
        (f"{RENAME}; alter table t__dbt_backup rename to u__dbt_backup; select missing", "42703"),
        (f"{RENAME}; selec 1", "42601"),
        (f"{RENAME}; select (", "42601"),
        (f"{RENAME}; select 'unterminated", "42601"),
        (f"{RENAME} \\", "42601"),
        (f"{RENAME} cascade", "42601"),
        ("alter table select rename to t__dbt_backup", "42601"),
        ("alter table a.b.c.d rename to t__dbt_backup", "42601"),
    ],
)
def test_an_error_points_into_the_clients_own_text(compare, text, sqlstate):
    [error] = compare.statements(TABLE, text, **AS_DBT).errors

    assert error["C"] == sqlstate
    assert "P" in error
    assert compare.db.indexes() == ["t_a"]


def test_a_warning_points_into_the_clients_own_text(compare):
    text = rf"select 'a\nb'; {RENAME}; select 'c\\d'"

    replies = compare.statements(TABLE, text, **STRINGS_ESCAPE)

    assert [notice["P"] for notice in replies.notices] == ["8", str(text.index("'c") + 1)]
    assert compare.db.indexes() == []


def test_bytes_that_are_not_in_the_clients_encoding_get_the_servers_error(compare):
    replies = compare.statements(TABLE, RENAME.encode() + b"; select '\xe3\x81")

    assert replies.sqlstates == ["22021"]


# In the last four, the second byte of a character is a backslash or a capital letter.
ENCODED_NAMES = [
    ("LATIN1", "latin-1", "größe"),
    ("WIN1251", "cp1251", "Заказы"),
    ("EUC_JP", "euc_jp", "注文"),
    ("SJIS", "shift_jis", "ア表"),
    ("BIG5", "big5", "乙功"),
    ("GBK", "gbk", "丄乗"),
    ("GB18030", "gb18030", "😀乗"),
]


@pytest.mark.parametrize(("encoding", "codec", "name"), ENCODED_NAMES)
@pytest.mark.parametrize("quote", ["", '"'], ids=["bare", "quoted"])
def test_any_client_encoding_will_do(compare, encoding, codec, name, quote):
    rename = f"alter table {quote}{name}{quote} rename to {quote}{name}__dbt_backup{quote}"
    text = f"select E'{name}'; {rename}; select '{name}'"
    texts = [f"{text}, missing".encode(codec), text.encode(codec)]

    replies = compare.statements(table_named(name), *texts, client_encoding=encoding, **AS_DBT)

    assert replies.sqlstates == ["42703"]
    assert compare.db.indexes() == []


def test_an_encoding_set_earlier_in_the_pipeline_is_respected(compare):
    replies = compare.pipeline(
        table_named("größe"),
        messages.extended("set client_encoding = latin1"),
        messages.SYNC,
        messages.extended("alter table größe rename to t__dbt_backup".encode("latin-1")),
        messages.SYNC,
    )

    assert replies.tags == ["SET", "ALTER TABLE"]
    assert compare.db.indexes() == []


def test_an_index_name_that_the_clients_encoding_lacks_is_no_obstacle(compare):
    setup = "create table t (a int); create index 注文 on t (a)"

    assert compare.statements(setup, RENAME, client_encoding="LATIN1", **AS_DBT).errors == []
    assert compare.db.indexes() == []


@pytest.mark.parametrize(
    ("server", "client"), [("LATIN1", "UTF8"), ("SQL_ASCII", "UTF8"), ("UTF8", "SQL_ASCII")]
)
def test_any_server_encoding_will_do(create_db, start_proxy, server, client):
    db = create_db(options=f"encoding {server}")
    text = "alter table größe rename to größe__dbt_backup; select 'ö'"

    replies = Comparison(db, start_proxy(db)).statements(
        table_named("größe"), f"{text}, missing", text, client_encoding=client, **AS_DBT
    )

    assert replies.sqlstates == ["42703"]
    assert db.indexes() == []


TWO_SCHEMAS = f"{TABLE}; create schema s; create table s.t (a int); create index s_a on s.t (a)"


@pytest.mark.parametrize(
    "texts",
    [
        ["set search_path = s, public", RENAME],
        [f"set search_path = s, public; {RENAME}"],
        ["begin", "set local search_path = s", RENAME, "show search_path", "commit"],
        ["begin", "set search_path = s", RENAME, "commit"],
        ["set search_path = ''", "alter table s.t rename to t__dbt_backup"],
    ],
)
def test_the_search_path_picks_the_table_and_is_left_as_it_was(compare, texts):
    replies = compare.statements(TWO_SCHEMAS, *texts, "show search_path", **AS_DBT)

    assert replies.errors == []
    assert compare.db.indexes() == ["t_a"]


@pytest.mark.parametrize("path", ["public", "public, pg_temp"])
def test_a_temporary_table_loses_its_own_index_and_not_a_namesake(compare, path):
    replies = compare.statements(
        TABLE,
        "create temporary table u (a int); create index t_a on u (a)",
        "alter table u rename to u__dbt_backup",
        "drop table u__dbt_backup",
        search_path=path,
    )

    assert replies.errors == []
    assert compare.db.indexes() == ["t_a"]


def test_objects_that_shadow_the_catalog_are_not_used(compare):
    setup = f"""{TABLE};
        create table pg_index (); create table pg_class (); create domain text as int;
        create function format(pg_catalog.text, regclass) returns pg_catalog.text
            language sql as 'select (1 / 0)::pg_catalog.text';
        create function to_regclass(pg_catalog.text) returns regclass
            language sql as 'select null::regclass'"""

    replies = compare.statements(setup, RENAME, search_path="public, pg_catalog", **AS_DBT)

    assert replies.errors == []
    assert compare.db.indexes() == []


@pytest.mark.parametrize(
    "setting",
    [
        "client_min_messages = error",
        "quote_all_identifiers = on",
        "array_nulls = off",
        "backslash_quote = off",
        "plpgsql.extra_errors = 'all'",
        "plpgsql.extra_warnings = 'all'",
        "default_transaction_isolation = serializable",
    ],
)
def test_the_sessions_settings_make_no_difference(compare, send, setting):
    replies = compare.statements(TABLE, f"set {setting}", RENAME, send=send, **AS_DBT)

    assert replies.errors == []
    assert compare.db.indexes() == []
