/* When something that failed is tried again. */
#pragma once

#include <stdint.h>

struct retry {
    bool (*wanted)(const char *sqlstate, const char *message);
    const char *event;       /* the name of the event that each retry raises */
    unsigned attempts;       /* 0 for no limit */
    unsigned first_delay_ms; /* doubles each time */
    unsigned longest_delay_ms;
};

/* The pause before retry number attempt, from 0: between half and all of the doubled delay. */
unsigned retry_delay_ms(const struct retry *retry, unsigned attempt, uint32_t random);
