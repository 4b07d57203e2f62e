/* From the first byte: the start-up packet, cancel requests and both sides of the login. */
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/play.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    play((struct slice){(const char *)data, size}, false);
    return 0;
}
