/* Turns what the checks have found into events and a restore script. */
#pragma once

#include "proxy/audit/ledger.h"

/*
 * Reports the doubts that were noted up to that time, and strikes them out. Unless is_final is set,
 * those that could not be checked stay for a later judgement.
 */
void judge(struct ledger *ledger, uint64_t noted_by, bool is_final);

/* Says that some of the doubts could not be checked, without judging any. */
void judge_postpone(struct ledger *ledger);
