/* A GHC eventlog or the text form, as its seeds decide. Neither has checksums to get past. The first byte
 * chooses the command. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size > 0) {
        fuzz_save("", data + 1, size - 1);
        fuzz_read(data[0]);
    }
    return 0;
}
