/* Reads an input as a byte of settings, then events in the lives of two connections. */
#pragma once

#include "base/buffer.h"

/* If logged_in, both start past their login. Aborts unless all is given back at the end. */
void play(struct slice input, bool logged_in);
