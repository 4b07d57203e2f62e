/*
 * The protocol does not show dbt's threads. But a thread builds one model at a time, so packing the
 * builds into as few lanes as will hold them gives one lane for each thread that was busy.
 */
#pragma once

#include "proxy/report/run.h"

/* Sorts a closed run's builds and periods by their start, and gives each build its lane. */
void lanes_assign(struct run *run);
