#include "proxy/relay/audit_check.h"

#include "proxy/config/settings.h"
#include "proxy/relay/inject.h"
#include "proxy/relay/rule_reports.h"
#include "rules/engine/template.h"
#include "rules/sql_texts.h"

#include <stdlib.h>

static void send_check_if_due(struct relay *relay, bool may_linger)
{
    static const struct dialect utf8 = {};
    char *probes = audit_begin_check(&relay->audit, may_linger);
    struct buffer out = {};

    if (!probes)
        return;
    char *sql = template_fill(
        SQL_CHECK_LOSSES, &utf8,
        ARGUMENTS(NULL, probes,
                  relay->audit.leaving ? ARGUMENT_OF_NUMBER(relay->conn->pid) : NULL));

    inject_batch(relay, &out, sql, OWNER_AUDIT);
    inject_send(relay, &out);
    free(sql);
    free(probes);
}

/* Under exec, any client belongs to the command, which may mend with psql what dbt has lost. */
static bool takes_part(const struct relay *relay)
{
    return relay->conn->logged_in && !relay->parameters.dialect.redshift &&
           (relay_is_dbt(relay) || settings.command == COMMAND_EXEC);
}

static bool is_idle(const struct relay *relay)
{
    return relay_is_quiet(relay) && !relay->job && relay->duty == DUTY_NONE && !relay->inspection &&
           !relay->transaction.in_batch && !transaction_in_block(&relay->transaction) &&
           !memory_has_postponed(&relay->memory);
}

void audit_check_advance(struct relay *relay)
{
    struct audit_member *member = &relay->audit;

    if (!member->run && !takes_part(relay))
        return;
    audit_join(member);

    /* What the relay runs for a client that has left makes nothing that the audit looks for. */
    bool present = relay->presence == CLIENT_PRESENT;
    bool busy = present && !member->check && !is_idle(relay);

    if (relay->heard_request || busy != member->busy)
        audit_on_activity(member, busy);
    relay->heard_request = false;
    if (!present)
        audit_on_client_left(member);
    else if (!busy)
        send_check_if_due(relay, false);
}

bool audit_check_after_client(struct relay *relay)
{
    send_check_if_due(relay, !relay->deferred.count);
    return audit_needs_member(&relay->audit);
}

void audit_check_on_reply(struct relay *relay, const struct frame *frame)
{
    json_t *report = NULL;

    if (frame->type == MSG_READY)
        audit_end_check(&relay->audit);
    else if (frame->type == MSG_NOTICE)
        report = rule_reports_decode(frame->body);
    else if (frame->type == MSG_ERROR)
        report =
            json_pack("{s:o}", "sqlstate", log_text(message_field(frame->body, FIELD_SQLSTATE)));
    if (report)
        audit_on_verdicts(&relay->audit, report);
    json_decref(report);
}
