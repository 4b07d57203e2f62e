/* Classification, planning, splicing and redaction. The first byte chooses the dialect. */
#include "parser/redact.h"
#include "parser/split.h"
#include "proxy/relay/parameters.h"
#include "proxy/relay/splice.h"
#include "tests/fuzz/fuzz.h"

#define SECRET "hunter2"

static const struct script_options EVERYTHING = {ALL_KINDS, ALL_KINDS, true};

static struct dialect dialect_of(uint8_t bits)
{
    static const char *const encodings[] = {"UTF8", "LATIN1", "SJIS", "GB18030"};
    struct parameters parameters = {};

    parameters_init(&parameters);
    parameters_set(&parameters, "client_encoding", encodings[bits % 4]);
    parameters_set(&parameters, "standard_conforming_strings", bits & 4 ? "off" : "on");
    parameters_set(&parameters, "server_version", bits & 8 ? "8.0.2" : "15.0");
    return parameters.dialect;
}

/* Whatever the grammar accepts, the lexer alone must split in the same way. */
static void check_split(const struct source *source)
{
    struct splitter grammar = splitter_open(source);
    struct splitter lexer = {.source = source};
    struct span theirs;
    struct span ours;

    while (grammar.parsed && splitter_next(&grammar, &theirs)) {
        require(splitter_next(&lexer, &ours) && !lexer.broken);
        require(cursor_over(source, ours).next.span.start ==
                cursor_over(source, theirs).next.span.start);
    }
    require(!grammar.parsed || !splitter_next(&lexer, &ours));
    splitter_close(&grammar);
}

/* A statement that is sent later, by itself, must be the same statement. */
static void check_alone(const struct statement *statement)
{
    char *text = statement_text(statement);
    struct script *again = script_parse(slice_of(text), &statement->script->dialect, EVERYTHING);

    require(script_is_single(again) && again->statements->kind == statement->kind);
    require(again->statements->table_count == statement->table_count);
    script_unref(again);
    free(text);
}

static void check_statements(const struct script *script)
{
    size_t end_of_last = 0;

    for (size_t i = 0; i < script->count; i++) {
        const struct statement *statement = &script->statements[i];

        require(end_of_last <= statement->span.start);
        require(statement->span.start < statement->span.end);
        require(statement->span.end <= script->source.length);
        end_of_last = statement->span.end;
        if (statement->kind != STATEMENT_OTHER)
            check_alone(statement);
    }
}

static size_t count_statements(const struct source *source)
{
    struct splitter lexer = {.source = source};
    size_t count = 0;

    for (struct span span; splitter_next(&lexer, &span);)
        count++;
    return count;
}

static void check_splice(const struct script *script, bool in_block)
{
    static const struct rule_settings settings = {.vacuum_incremental = true};
    const struct session_facts facts = {.settings = &settings,
                                        .dialect = &script->dialect,
                                        .node = script->node,
                                        .dbt = true,
                                        .runs_blocks = true,
                                        .can_resend = true,
                                        .can_defer = true};
    struct planner planner = {.facts = &facts, .in_block = in_block};
    struct steps steps = steps_plan(
        &planner, (struct steps_request){script->statements, script->count, .proven = false});
    char *spliced = splice_text(&steps);
    size_t tags = 0;

    for (; steps_current(&steps); tags++)
        steps_on_complete(&steps);
    /* The server must find in it just the statements whose replies are expected. */
    require(count_statements(&(struct source){spliced, strlen(spliced), &script->dialect}) == tags);
    require(splice_client_position(&steps, 1) == 1);
    free(spliced);
    steps_free(&steps);
    memory_free(&planner.memory);
}

/* Quoted as any client would, the input is a literal, and none of it may be shown. */
static void check_redaction(const char *text)
{
    struct buffer sql = {};

    buffer_add_text(&sql, "select '");
    for (; *text; text++)
        buffer_add(&sql, *text == '\'' ? "''" : text, *text == '\'' ? 2 : 1);
    buffer_add_text(&sql, SECRET "', '" SECRET "'");
    char *redacted = redact_text(sql.data);

    require(!strstr(redacted, SECRET));
    free(redacted);
    buffer_free(&sql);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    struct dialect dialect = dialect_of(*data);
    char *text = xstrndup((const char *)data + 1, size - 1);
    struct script *script = script_parse(slice_of(text), &dialect, EVERYTHING);

    check_split(&(struct source){text, strlen(text), &dialect});
    check_statements(script);
    if (script->count)
        check_splice(script, *data & 16);
    check_redaction(text);
    script_unref(script);
    free(text);
    return 0;
}
