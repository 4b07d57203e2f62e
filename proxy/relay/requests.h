/* From the client to the server. */
#pragma once

#include "proxy/wire/pump.h"

/* Its context is the struct relay. */
frame_handler requests_on_frame;
