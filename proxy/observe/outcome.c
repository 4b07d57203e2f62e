#include "proxy/observe/outcome.h"

#include "proxy/config/settings.h"

static const char *failed_by;

void outcome_on_event(const struct record *record)
{
    unsigned flags = EVENT_TYPES[record->event].flags;
    bool allowed = json_is_true(json_object_get(record->fields, "allowed"));
    bool forbidden = settings.strict && (flags & EVENT_FAILS_STRICT) && !allowed;

    if (!failed_by && (forbidden || (flags & EVENT_FAILS_RUN)))
        failed_by = EVENT_TYPES[record->event].name;
}

const char *outcome_failed_by(void)
{
    return failed_by;
}
