#include "proxy/observe/outcome.h"

#include "proxy/config/settings.h"

static bool failed;

void outcome_on_event(const struct record *record)
{
    unsigned flags = EVENT_TYPES[record->event].flags;
    bool allowed = json_is_true(json_object_get(record->fields, "allowed"));

    if ((flags & EVENT_FAILS_RUN) || (settings.strict && (flags & EVENT_FAILS_STRICT) && !allowed))
        failed = true;
}

bool outcome_is_failure(void)
{
    return failed;
}
