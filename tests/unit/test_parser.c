#include "tests/unit/unit.h"

#include "proxy/relay/parameters.h"

static const struct dialect POSTGRES = {};
static const struct dialect REDSHIFT = {.redshift = true, .backslash_escapes = true};

/* Such as "1:vacuum s.t", for each statement that is recognised. */
static char *summary(const char *sql, struct dialect dialect)
{
    static const char *const kinds[] = {
        [STATEMENT_VACUUM] = "vacuum",        [STATEMENT_ANALYZE] = "analyze",
        [STATEMENT_CLUSTER] = "cluster",      [STATEMENT_RENAME] = "rename",
        [STATEMENT_ALTER_TABLE] = "alter",    [STATEMENT_CREATE] = "create",
        [STATEMENT_CREATE_INDEX] = "index",   [STATEMENT_CREATE_STATISTICS] = "statistics",
        [STATEMENT_CREATE_POLICY] = "policy", [STATEMENT_DROP] = "drop",
        [STATEMENT_DROP_INDEX] = "unindex",   [STATEMENT_GRANT] = "grant",
        [STATEMENT_COMMENT] = "comment",      [STATEMENT_WRITE] = "write",
        [STATEMENT_LIST_COLUMNS] = "columns", [STATEMENT_SET] = "set",
        [STATEMENT_RESET_ALL] = "reset",      [STATEMENT_DEALLOCATE] = "deallocate",
        [STATEMENT_BEGIN] = "begin",          [STATEMENT_COMMIT] = "commit",
        [STATEMENT_ROLLBACK] = "rollback",    [STATEMENT_SAVEPOINT] = "savepoint",
        [STATEMENT_USE_NAME] = "name",        [STATEMENT_RELEASE] = "release",
        [STATEMENT_ROLLBACK_TO] = "recover",
    };
    struct script *script = parse_as(sql, dialect);
    struct buffer text = {};

    for (size_t i = 0, ordinal = 0; i < script->count; ordinal += script->statements[i++].count) {
        const struct statement *statement = &script->statements[i];

        if (statement->kind == STATEMENT_OTHER)
            continue;
        buffer_printf(&text, "%s%zu:%s", text.length ? "; " : "", ordinal, kinds[statement->kind]);
        for (size_t j = 0; j < statement->table_count; j++) {
            const struct table_name *table = &statement->tables[j];

            buffer_printf(&text, " %s.%s", table->schema ? table->schema : "", table->name);
        }
        for (size_t j = 0; j < statement->name_count; j++)
            buffer_printf(&text, " %s", statement->names[j]);
    }
    script_unref(script);
    return buffer_take(&text);
}

#define assert_reads(sql, expected) assert_owned_text(summary(sql, POSTGRES), expected)
#define assert_redshift_reads(sql, expected) assert_owned_text(summary(sql, REDSHIFT), expected)

TEST(a_vacuum_is_found_however_it_is_written)
{
    assert_reads("vacuum", "0:vacuum");
    assert_reads("VACUUM FULL ANALYZE Db.S.T (a, b), \"U\"\"x\";", "0:vacuum s.t .U\"x");
    assert_reads("/* a /* b */ */ -- c\n vacuum (verbose, parallel 2) t", "0:vacuum .t");
    assert_reads("vacuum only t", "0:vacuum .t");
    assert_reads("vacuum U&\"d\\0061ta\"", "0:vacuum .data");
    assert_reads(";; select 1;; vacuum t; select 2; vacuum u", "1:vacuum .t; 3:vacuum .u");
}

TEST(a_vacuum_whose_tables_cannot_be_read_counts_as_of_all)
{
    assert_reads("vacuum t u", "0:vacuum");
}

#define COMMENTS "/**//**//**//**//**//**//**//**//**//**//**//**//**//**//**//**//**//**//**//**/"

TEST(a_text_that_leaves_anything_open_has_no_statement)
{
    assert_reads("vacuum \"t", "");
    assert_reads("vacuum t; select 'a", "");
    assert_reads("vacuum t; select $a$ $b$", "");
    assert_reads("vacuum t; /* /* */", "");
    assert_reads("vacuum s.t (a; " COMMENTS, "");
    assert_reads("vacuum t; create function f() returns int begin atomic select 1;", "");
}

TEST(a_token_that_the_grammar_lacks_hides_nothing)
{
    assert_reads("select 1_000, 0xff, 0b1, 1.5_0e1_0; vacuum t", "1:vacuum .t");
    assert_reads("select 1e'\\''; vacuum t", "1:vacuum .t");
    assert_reads("select " COMMENTS COMMENTS " 1; vacuum t", "1:vacuum .t");
    assert_reads("select 1_0, E'a'\n -- b\n '\\'; vacuum t'; vacuum u", "1:vacuum .u");
    assert_reads("select 1_0; create rule r as on insert to t do (delete from a; delete from b); "
                 "vacuum t",
                 "2:vacuum .t");
}

TEST(every_form_that_starts_with_a_word_is_tried)
{
    assert_reads("alter table x rename to y; alter table x add unique (a)",
                 "0:rename .x y; 1:alter .x");
    assert_reads("create table x (); create unique index i on only s.x (a); create index on x (a)",
                 "0:create .x; 1:index s.x i; 2:index .x");
    assert_reads("drop table x; drop index if exists s.i, j cascade",
                 "0:drop .x; 1:unindex s.i .j");
    assert_reads(
        "rollback work; rollback to savepoint a; rollback to savepoint; commit prepared 'a'",
        "0:rollback; 1:recover a; 2:recover savepoint");
}

TEST(the_statements_of_hooks_give_their_one_table)
{
    assert_reads("comment on column d.s.x.c is 'a'; comment on constraint c on x is null",
                 "0:comment s.x; 1:comment .x");
    assert_reads(
        "grant select (a) on table s.x to r; revoke all on all tables in schema s, t from r",
        "0:grant s.x; 1:grant s t");
    assert_reads("grant select on x, y to r; grant r to s; grant usage on sequence x to r", "");
    assert_reads(
        "cluster verbose s.x using i; cluster i on x; analyze (verbose) x (a); analyze x, y",
        "0:cluster s.x; 1:cluster .x; 2:analyze .x");
    assert_reads("create statistics t on a, (extract(day from b)) from s.x", "0:statistics s.x");
    assert_reads(
        "select column_name, data_type from \"d\".INFORMATION_SCHEMA.columns where table_name = "
        "'x' and table_schema = 's' order by ordinal_position",
        "0:columns s.x");
}

TEST(redshifts_vacuum_options_are_not_taken_for_tables)
{
    assert_redshift_reads("vacuum delete only s.t to 99 percent boost", "0:vacuum s.t");
    assert_redshift_reads("vacuum sort only", "0:vacuum");
    assert_redshift_reads("vacuum to 100 percent", "0:vacuum");
    assert_redshift_reads("vacuum reindex boost.t", "0:vacuum boost.t");
}

TEST(words_in_strings_comments_and_bodies_are_not_statements)
{
    assert_reads("select '; vacuum t'", "");
    assert_reads("select $x$; vacuum t; $x$ -- ; vacuum u", "");
    assert_reads("select E'\\'; vacuum t; --'", "");
    assert_reads("select 1 as \"; vacuum t\"", "");
    assert_reads("vacuumed t", "");
    assert_reads("create function f() returns void language sql begin atomic select 1; "
                 "insert into t select * from t__dbt_tmp1; end",
                 "");
}

TEST(a_backslash_ends_a_string_only_where_the_server_would)
{
    assert_reads("select 'a\\'; vacuum t; --'", "1:vacuum .t");
    assert_redshift_reads("select 'a\\'; vacuum t; --'", "");
    assert_redshift_reads("select 'a\\\\'; vacuum t", "1:vacuum .t");
}

TEST(a_second_byte_that_looks_like_a_backslash_escapes_nothing)
{
    struct parameters parameters = {};

    parameters_init(&parameters);
    parameters_set(&parameters, "client_encoding", "SJIS");
    assert_owned_text(summary("select E'\x95\\'; vacuum t; --'", parameters.dialect),
                      "1:vacuum .t");
}

TEST(a_character_that_is_cut_short_hides_no_separator)
{
    struct parameters parameters = {};

    parameters_init(&parameters);
    parameters_set(&parameters, "client_encoding", "GB18030");
    assert_owned_text(summary("select x\xd8\x35\n; vacuum t", parameters.dialect), "1:vacuum .t");
}

TEST(only_the_rename_of_a_relation_is_a_rename)
{
    assert_reads("alter table \"d\".\"s\".\"x\" rename to \"x__dbt_backup\"",
                 "0:rename s.x x__dbt_backup");
    assert_reads("ALTER MATERIALIZED VIEW IF EXISTS x RENAME TO X__DBT_BACKUP",
                 "0:rename .x x__dbt_backup");
    assert_reads("alter table only (x) rename to y__dbt_backup", "0:rename .x y__dbt_backup");
    assert_reads("alter table x rename column a to a__dbt_backup", "0:alter .x");
    assert_reads("alter index x rename to x__dbt_backup", "0:name .x x__dbt_backup");
}

TEST(a_backups_suffix_counts_even_past_63_bytes)
{
#define LONG_NAME "éééééééééééééééééééééééééééééé__dbt_backup"
    assert_reads("alter table x rename to \"" LONG_NAME "\"", "0:rename .x " LONG_NAME);
}

TEST(a_contract_gives_the_constraints_that_make_an_index)
{
    assert_reads("create table s.x__dbt_tmp (a int constraint c check (a > 0) constraint u unique,"
                 " constraint \"P\" primary key (a), constraint f foreign key (a) references y)",
                 "0:create s.x__dbt_tmp u P");
    assert_reads("create table s.x__dbt_tmp (a int primary key)", "0:create s.x__dbt_tmp");
    assert_reads("create table s.x__dbt_tmp as (select 1)", "0:create s.x__dbt_tmp");
}

TEST(drops_writes_and_deallocations_are_recognised)
{
    assert_reads("drop view if exists s.x__dbt_backup cascade", "0:drop s.x__dbt_backup");
    assert_reads("drop table s.x, s.y", "");
    assert_reads("delete from s.x where a in (select a from \"x__dbt_tmp0912\"); "
                 "insert into s.x select * from x__dbt_tmp0912",
                 "0:write s.x; 1:write s.x");
    assert_reads("deallocate prepare \"A\"; deallocate all; discard all; discard temp",
                 "0:deallocate A; 1:deallocate; 2:deallocate");
}

TEST(dbts_comment_names_the_node_wherever_it_stands)
{
#define COMMENT "/* {\"app\": \"dbt\", \"node_id\": \"model.shop.orders\"} */"
    static const char *const texts[] = {COMMENT "select 1", "-- x\nselect 1 " COMMENT ";"};

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct script *script = parse(texts[i]);

        assert_true(script->from_dbt);
        assert_string_equal(script->node, "model.shop.orders");
        script_unref(script);
    }
    struct script *quoted = parse("select '" COMMENT "'");
    assert_false(quoted->from_dbt);
    script_unref(quoted);
}

TEST(a_rename_is_found_beside_a_very_deep_expression)
{
    struct buffer sql = {};

    buffer_add_text(&sql, "select 1");
    for (int i = 0; i < 200000; i++)
        buffer_add_text(&sql, "+1");
    buffer_add_text(&sql, "; alter table x rename to x__dbt_backup");
    assert_reads(sql.data, "1:rename .x x__dbt_backup");
    buffer_free(&sql);
}

TEST(a_long_run_of_operators_hides_no_statement)
{
#define RULE "+-+-+-+-+-+-+-+-+-+-+-+-+-+-+-+-+-+-+-+-+-+-+-+-+-+-+-+-+-+-+-+-+-+-+-+-+-+-+-+-"
    assert_reads("select 1 " RULE " 1; vacuum t", "1:vacuum .t");
    assert_reads("/*" RULE "*/ vacuum t --" RULE "; vacuum u", "0:vacuum .t");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_vacuum_is_found_however_it_is_written),
        cmocka_unit_test(a_vacuum_whose_tables_cannot_be_read_counts_as_of_all),
        cmocka_unit_test(a_text_that_leaves_anything_open_has_no_statement),
        cmocka_unit_test(a_token_that_the_grammar_lacks_hides_nothing),
        cmocka_unit_test(every_form_that_starts_with_a_word_is_tried),
        cmocka_unit_test(the_statements_of_hooks_give_their_one_table),
        cmocka_unit_test(redshifts_vacuum_options_are_not_taken_for_tables),
        cmocka_unit_test(words_in_strings_comments_and_bodies_are_not_statements),
        cmocka_unit_test(a_backslash_ends_a_string_only_where_the_server_would),
        cmocka_unit_test(a_second_byte_that_looks_like_a_backslash_escapes_nothing),
        cmocka_unit_test(a_character_that_is_cut_short_hides_no_separator),
        cmocka_unit_test(only_the_rename_of_a_relation_is_a_rename),
        cmocka_unit_test(a_backups_suffix_counts_even_past_63_bytes),
        cmocka_unit_test(a_contract_gives_the_constraints_that_make_an_index),
        cmocka_unit_test(drops_writes_and_deallocations_are_recognised),
        cmocka_unit_test(dbts_comment_names_the_node_wherever_it_stands),
        cmocka_unit_test(a_rename_is_found_beside_a_very_deep_expression),
        cmocka_unit_test(a_long_run_of_operators_hides_no_statement),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
