/* Says what would happen to each statement of a file, were dbt to send them one by one. */
#include "parser/split.h"
#include "proxy/command/commands.h"
#include "proxy/config/options.h"
#include "proxy/config/settings.h"
#include "proxy/relay/inspect.h"
#include "rules/engine/planner.h"

#include <errno.h>
#include <stdlib.h>

static void print_actions(const struct plan *plan, enum when when)
{
    static const char *const labels[] = {
        [WHEN_EARLY] = "sent first, in its transaction",
        [WHEN_BEFORE] = "sent first, in its transaction",
        [WHEN_INSTEAD] = "sent instead",
        [WHEN_AFTER] = "sent next, in its transaction",
        [WHEN_SET_UP] = "sent once the lock is held",
        [WHEN_CLEAN_UP] = "sent afterwards",
        [WHEN_BLOCKED] = "sent outside the lock, if its table is busy",
        [WHEN_TRANSACTION_ENDS] = "sent when the transaction ends",
        [WHEN_CLIENT_LEAVES] = "sent at disconnect",
    };

    for (size_t i = 0; i < plan->count; i++) {
        const struct action *action = &plan->actions[i];

        if (action->when != when)
            continue;
        char *own = action->sql ? NULL : statement_redacted(action->subject);

        printf("   %s: %s\n", labels[when], own ? own : action->sql);
        free(own);
    }
}

static void print_plan(const struct plan *plan)
{
    const char *separator = "   rule: ";

    for (unsigned i = 0; RULES[i]; i++) {
        if (plan->rules >> i & 1) {
            printf("%s%s", separator, RULES[i]->name);
            separator = ", ";
        }
    }
    putchar('\n');
    if (plan->lock.label)
        puts(plan->lock.class == LOCK_VACUUM ? "   waits for the VACUUM mutex"
                                             : "   waits for the model's lock");
    print_actions(plan, WHEN_SET_UP);
    for (enum when when = WHEN_EARLY; when <= WHEN_INSTEAD; when++)
        print_actions(plan, when);
    if (plan->tag)
        printf("   answered with %s%s\n", plan->tag,
               plan->postponed ? ", and carried out ahead of a later statement" : "");
    else if (plan_sends_statement(plan))
        puts("   sent as it is");
    for (size_t i = 0; i < PLAN_RETRY_LIMIT && plan->retries[i]; i++)
        printf("   retried unseen if need be (%s)\n", plan->retries[i]->event);
    print_actions(plan, WHEN_AFTER);
    for (enum when when = WHEN_CLEAN_UP; when <= WHEN_CLIENT_LEAVES; when++)
        print_actions(plan, when);
}

static void explain_statement(struct planner *planner, struct session_facts *facts,
                              struct slice sql, size_t number)
{
    char *text = xstrndup(sql.data, sql.length);
    struct script *script = script_parse(slice_of(text), facts->dialect,
                                         (struct script_options){ALL_KINDS, ALL_KINDS, true});
    struct planned planned = {};

    facts->node = script->node;
    printf("%zu. %s\n", number, script->redacted);
    if (script->count && sql.length <= INSPECT_LIMIT)
        planned = planner_plan(planner, script->statements, true, 0);
    if (planned.plan.rules)
        print_plan(&planned.plan);
    else
        puts("   no rule; sent as it is");
    planned_free(&planned);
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
    return slice_without_byte_order_mark(sql);
}

int command_explain(void)
{
    const struct dialect dialect = {.redshift = settings.redshift,
                                    .backslash_escapes = settings.redshift};
    struct session_facts facts = {
        .settings = &settings.rules,
        .dialect = &dialect,
        .dbt = true,
        .runs_blocks = true,
        .can_resend = true,
        .can_clean_up = true,
        .can_defer = true,
        .can_linger = true,
    };
    struct planner planner = {.facts = &facts};
    struct buffer input = {};
    struct slice sql = read_input(&input);
    const struct source source = {sql.data, sql.length, &dialect};
    struct splitter splitter = splitter_open(&source);
    size_t count = 0;

    for (struct span span; splitter_next(&splitter, &span);)
        explain_statement(&planner, &facts, source_slice(&source, span), ++count);
    if (!splitter.parsed && !settings.redshift && source.length <= SPLIT_GRAMMAR_LIMIT)
        puts("PostgreSQL's grammar, as ddlgate knows it, rejects this text. The server would judge "
             "it.");
    else if (!count)
        puts("There is no statement.");
    splitter_close(&splitter);
    memory_free(&planner.memory);
    buffer_free(&input);
    return EXIT_SUCCESS;
}
