/* The page's chart: a lane for each thread, in inline SVG. */
#pragma once

#include "proxy/report/run_json.h"

/* Adds nothing if the run has no builds. A build links to #m and the index of its model. */
void timeline_render(struct buffer *out, const json_t *document);
