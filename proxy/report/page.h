/* The report as one HTML file, with no scripts and nothing to fetch. */
#pragma once

#include "proxy/report/run_json.h"

void page_render(struct buffer *out, const json_t *document);
