/* Both directions of the relay, with the rules and the mutex behind them. */
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/play.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    play((struct slice){(const char *)data, size}, true);
    return 0;
}
