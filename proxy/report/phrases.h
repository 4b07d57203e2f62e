/*
 * The words that the summary and the HTML page share. Each function adds plain text to a buffer,
 * on one line and with no control characters, whatever the names in it hold.
 */
#pragma once

#include "proxy/report/run_json.h"

/* Text of any origin. */
void phrase_text(struct buffer *out, const char *text);

/* 31ms, 12.4s, 3m05s or 1h02m. */
void phrase_duration(struct buffer *out, uint64_t ms);

/* 1 view, or 2 views. */
void phrase_count(struct buffer *out, uint64_t count, const char *singular, const char *plural);

typedef void phrase(struct buffer *out, const json_t *subject);

/* Of the document. Each is a sentence; all but the first two may be empty. */
phrase phrase_extent;  /* how many models, and how long */
phrase phrase_work;    /* what ddlgate did */
phrase phrase_lockout; /* how long a swap kept readers out */
phrase phrase_failure; /* why the run failed, and which models did */
phrase phrase_losses;  /* how many, of which kinds */

/* Of an element of one of the document's arrays. */
phrase phrase_node;
phrase phrase_event;    /* a loss, a warning or a restore script */
phrase phrase_awaited;  /* what a wait was for */
phrase phrase_blockers; /* who caused a wait; may be empty */
