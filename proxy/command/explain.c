/* Says what would happen to each statement of a file, were dbt to send them one by one. */
#include "parser/redact.h"
#include "proxy/command/commands.h"
#include "proxy/config/options.h"
#include "proxy/config/settings.h"
#include "proxy/relay/inspect.h"
#include "proxy/relay/steps.h"

#include <errno.h>
#include <stdlib.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct reading {
    struct situation situation;
    size_t count;
};

static void print_plan(const struct step *step)
{
    const struct plan *plan = &step->plan;

    for (size_t i = 0; i < plan->rule_count; i++)
        printf("%s%s", i ? ", " : "   rule: ", plan->rules[i]);
    putchar('\n');
    if (plan->takes_mutex)
        puts("   waits for the VACUUM mutex");
    for (size_t i = 0; i < plan->first_count; i++)
        printf("   sent first, in its transaction: %s\n", plan->first[i]);
    if (plan->answer)
        printf("   answered with %s at once; sent instead: %s\n", plan->answer, STAND_IN_SQL);
    else
        puts("   sent as it is");
    if (plan->retry)
        printf("   retried unseen if need be (%s)\n", plan->retry->event);
    if (plan->debt.sql) {
        char *redacted = plan->debt.promised ? redact_text(plan->debt.sql) : NULL;

        printf("   sent %s: %s\n",
               plan->debt.due == DUE_AT_DISCONNECT ? "at disconnect" : "when the transaction ends",
               redacted ? redacted : plan->debt.sql);
        free(redacted);
    }
}

/* The proxy learns this from the server. redacted is one line, with no comments. */
static void follow_transaction(struct situation *situation, const char *redacted)
{
    static const struct {
        const char *word;
        bool opens;
    } words[] = {{"begin", true}, {"start", true},     {"commit", false},
                 {"end", false},  {"rollback", false}, {"abort", false}};
    size_t length = strcspn(redacted, " ");

    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (length == strlen(words[i].word) && strncasecmp(redacted, words[i].word, length) == 0)
            situation->in_transaction =
                words[i].opens || strcasestr(redacted, " to ") || strcasestr(redacted, "and chain");
    }
}

static void explain_statement(const struct source *source, struct span span, void *context)
{
    struct reading *reading = context;
    char *text = xstrndup(source->text + span.start, span.end - span.start);
    struct script *script = script_parse(slice_of(text), source->dialect, true);

    reading->situation.node = script->node;
    struct steps steps = steps_plan(script, &reading->situation);
    printf("%zu. %s\n", ++reading->count, script->redacted);
    if (span.end - span.start <= INSPECT_LIMIT && steps.items[0].plan.rule_count)
        print_plan(&steps.items[0]);
    else
        puts("   no rule; sent as it is");
    follow_transaction(&reading->situation, script->redacted);
    steps_free(&steps);
    script_unref(script);
    free(text);
}

static struct slice read_input(struct buffer *input)
{
    const char *path = settings.operands[0];
    bool from_file = path && strcmp(path, "-") != 0;
    FILE *file = from_file ? fopen(path, "re") : stdin;

    if (!file || !buffer_add_file(input, file))
        options_die("cannot read %s: %s", from_file ? path : "stdin", strerror(errno));
    fclose(file);

    struct slice sql = buffer_slice(input);
    if (strlen(sql.data) != sql.length)
        options_die("%s holds a NUL byte; if it is UTF-16, save it as UTF-8",
                    from_file ? path : "stdin");
    bool marked = strncmp(sql.data, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0;
    return slice_from(sql, marked ? strlen(BYTE_ORDER_MARK) : 0);
}

int command_explain(void)
{
    const struct dialect dialect = {.redshift = settings.redshift,
                                    .backslash_escapes = settings.redshift};
    struct reading reading = {
        .situation = {.settings = &settings.rules,
                      .dbt = true,
                      .has_plpgsql = true,
                      .can_owe = true,
                      .can_linger = true},
    };
    struct buffer input = {0};
    struct source source = source_open(read_input(&input), &dialect);

    if (!split_statements(&source, explain_statement, &reading) && !settings.redshift &&
        source.length <= SPLIT_GRAMMAR_LIMIT)
        puts("PostgreSQL's grammar, as ddlgate knows it, rejects this text. The server would judge "
             "it.");
    else if (!reading.count)
        puts("There is no statement.");
    source_close(&source);
    buffer_free(&input);
    return EXIT_SUCCESS;
}
