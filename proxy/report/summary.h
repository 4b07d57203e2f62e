/* What exec prints at its end. However large the run, it fits on a screen. */
#pragma once

#include "proxy/report/run_json.h"

void summary_as_text(struct buffer *out, const json_t *document);

/* The document without its timeline, and with its arrays cut short. A new object. */
json_t *summary_as_fields(const json_t *document);
