/* Only a job whose collectives carry large blocks needs LZ4. */
#include <lz4.h>

#include "opal/sys/on_demand.h"
#include "orte/mca/grpcomm/base/compression.h"

/* clang-format off */
#define FUNCTIONS(ROW) \
    ROW(int, LZ4_compressBound, (int size), (size)) \
    ROW(int, LZ4_compress_default, (const char *from, char *to, int size, int room), \
        (from, to, size, room)) \
    ROW(int, LZ4_decompress_safe, (const char *from, char *to, int size, int room), \
        (from, to, size, room))
/* clang-format on */

ON_DEMAND(compression_load_lz4, "liblz4.so.1", FUNCTIONS)
