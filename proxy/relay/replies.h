/* From the server to the client. */
#pragma once

#include "proxy/wire/pump.h"

/* Its context is the struct relay. */
frame_handler replies_on_frame;
