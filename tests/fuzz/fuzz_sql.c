/* Classification, planning, splicing and redaction. The first byte chooses the dialect. */
#include "parser/redact.h"
#include "proxy/relay/parameters.h"
#include "proxy/relay/steps.h"
#include "rules/vacuum_keys.h"
#include "tests/fuzz/fuzz.h"

#define SECRET "hunter2"

static struct dialect dialect_of(uint8_t bits)
{
    static const char *const encodings[] = {"UTF8", "LATIN1", "SJIS", "GB18030"};
    struct parameters parameters = {0};

    parameters_init(&parameters);
    parameters_set(&parameters, "client_encoding", encodings[bits % 4]);
    parameters_set(&parameters, "standard_conforming_strings", bits & 4 ? "off" : "on");
    parameters_set(&parameters, "server_version", bits & 8 ? "8.0.2" : "15.0");
    return parameters.dialect;
}

static void check_statements(const struct script *script)
{
    size_t end_of_last = 0;

    for (size_t i = 0; i < script->count; i++) {
        const struct statement *statement = &script->statements[i];

        require(end_of_last <= statement->span.start);
        require(statement->span.start < statement->span.end);
        require(statement->span.end <= script->length);
        require(statement->ordinal < script->total);
        end_of_last = statement->span.end;

        struct lock_request request = vacuum_lock_request(statement);
        lock_request_free(&request);
    }
}

static void check_splice(const struct script *script)
{
    static const struct rule_settings settings = {.vacuum_incremental = true};
    const struct situation dbt = {.settings = &settings,
                                  .node = script->node,
                                  .dbt = true,
                                  .has_plpgsql = true,
                                  .can_owe = true};
    struct steps steps = steps_plan(script, &dbt);
    char *spliced = steps_splice(&steps);
    struct script *again = script_parse(slice_of(spliced), &script->dialect, false);

    /* What the server would have run, it must still be able to. */
    require(!script->parsed || again->parsed || strlen(spliced) > SPLIT_GRAMMAR_LIMIT);
    require(steps_client_position(&steps, 1) == 1);
    script_unref(again);
    free(spliced);
    steps_free(&steps);
}

/* Quoted as any client would, the input is a literal, and none of it may be shown. */
static void check_redaction(const char *text)
{
    struct buffer sql = {0};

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
    struct script *script = script_parse(slice_of(text), &dialect, true);

    check_statements(script);
    if (script->count)
        check_splice(script);
    check_redaction(text);
    script_unref(script);
    free(text);
    return 0;
}
