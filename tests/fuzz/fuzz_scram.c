/* The input is a password, the server's challenge and its verdict, with a NUL between each. */
#include "proxy/login/scram.h"
#include "proxy/wire/message.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct reader reader = {.rest = {(const char *)data, size}};
    struct scram *scram = scram_new(read_string(&reader), slice_of(size % 2 ? "hash" : ""));

    if (!scram_read_challenge(scram, slice_of(read_string(&reader)))) {
        require(strstr(scram_final_message(scram).data, ",p="));
        require(!scram_verify(scram, reader.rest) || reader.rest.length > strlen("v="));
    }
    scram_free(scram);
    return 0;
}
