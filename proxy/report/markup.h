/*
 * What the page and its timeline share: escaping, and the colour and name of each kind of period.
 */
#pragma once

#include "proxy/report/phrases.h"

struct period_style {
    const char *colour;
    const char *label;
};

/* Colours go in attributes, since some CI servers forbid a page its own style sheet. */
extern const struct period_style PERIOD_STYLES[PERIOD_KIND_COUNT];

/* Adds a phrase as the text of an element. Every name reaches the page through one of these. */
void markup_phrase(struct buffer *out, phrase *add, const json_t *subject);
void markup_text(struct buffer *out, const char *text);
