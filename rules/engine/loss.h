/* The kinds of object that a rebuild can destroy, as the log and --allow-loss name them. */
#pragma once

/* Ends with NULL. */
extern const char *const LOSS_KINDS[];

/* A bit for each index into LOSS_KINDS. */
typedef unsigned loss_set;

bool loss_set_has(loss_set set, const char *kind);
