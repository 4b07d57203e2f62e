#include "proxy/relay/progress.h"

#include <stdlib.h>

void progress_on_leave(struct progress *progress, const struct conn *conn, bool work_is_lost)
{
    if (conn->node)
        conn_emit(conn, EVENT_MODEL_ENDED,
                  json_pack("{s:b}", "failed", progress->failed || work_is_lost));
    *progress = (struct progress){};
}

bool progress_on_text(struct progress *progress, struct conn *conn, const char *node)
{
    bool changed = node && conn->node ? strcmp(node, conn->node) != 0 : node != conn->node;

    if (changed) {
        progress_on_leave(progress, conn, false);
        free(conn->node);
        conn->node = xstrdup(node);
    }
    if (changed && node)
        conn_emit(conn, EVENT_MODEL_STARTED, NULL);
    progress->has_work = node != NULL;
    return changed;
}

void progress_on_fate(struct progress *progress, const struct conn *conn, enum fate fate)
{
    if (!progress->has_work)
        return;
    progress->has_work = false;
    progress->failed = fate == FATE_FAILED;
    if (fate == FATE_COMMITTED)
        conn_emit(conn, EVENT_MODEL_COMMITTED, NULL);
}
