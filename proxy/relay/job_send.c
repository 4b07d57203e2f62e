/* The three ways in which a job's plans reach the server. */
#include "proxy/relay/job.h"
#include "proxy/relay/speak.h"

#include <stdlib.h>

static void send_query(struct job *job)
{
    char *text = steps_splice(&job->steps);
    struct buffer out = {0};

    speak_message(job->relay, &out, MSG_QUERY, (struct slice){text, strlen(text) + 1}, OWNER_JOB);
    speak_send(job->relay, &out);
    free(text);
}

/* Within the client's batch, so with no Sync, which would commit. */
static void send_execute(struct job *job)
{
    const struct plan *plan = job_plan(job);
    struct buffer out = {0};

    for (size_t i = 0; i < plan->first_count; i++)
        speak_statement(job->relay, &out, plan->first[i], OWNER_JOB);
    if (plan->answer)
        speak_statement(job->relay, &out, STAND_IN_SQL, OWNER_JOB);
    else if (job->execute.length)
        speak_message(job->relay, &out, MSG_EXECUTE, buffer_slice(&job->execute), OWNER_JOB);
    else
        speak_statement(job->relay, &out, job->script->text, OWNER_JOB);
    speak_send(job->relay, &out);
}

static void send_debt(struct job *job)
{
    const struct debt *debt = &job->owed->debt;
    struct buffer out = {0};

    if (debt->before)
        speak_batch(job->relay, &out, debt->before, OWNER_NOBODY);
    speak_batch(job->relay, &out, debt->sql, OWNER_JOB);
    if (debt->after)
        speak_batch(job->relay, &out, debt->after, OWNER_NOBODY);
    speak_send(job->relay, &out);
    job->owed->sent = true;
}

void job_send(struct job *job)
{
    if (job->origin == JOB_FOR_QUERY)
        send_query(job);
    else if (job->origin == JOB_FOR_EXECUTE)
        send_execute(job);
    else
        send_debt(job);
}
