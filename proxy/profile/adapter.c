#include "proxy/profile/adapter.h"

#include "proxy/config/values.h"

enum sslmode adapter_sslmode(const struct target *target, const char *name)
{
    enum sslmode mode = SSLMODE_PREFER;

    /* allow also takes either kind of connection, and differs only in which it tries first. */
    if (strcmp(name, "allow") != 0 && value_choice(name, SSLMODE_CHOICES, &mode))
        target_die(target, "sslmode", "must be allow|" SSLMODE_CHOICES);
    return mode;
}
