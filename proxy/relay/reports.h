/* What our SQL tells of its work, kept until the client's statement has succeeded. */
#pragma once

#include "proxy/relay/steps.h"
#include "proxy/wire/conn.h"

/* Adds a notice to *reports, an array made on first use, if it is one. Returns whether it was. */
bool reports_take(json_t **reports, struct slice notice);

/* Logs and forgets them. step may be NULL. */
void reports_log(json_t **reports, const struct conn *conn, const struct step *step);

void reports_forget(json_t **reports);
