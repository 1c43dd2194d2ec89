/* reader neighbours|everyone GATE
 *
 * An Open MPI program that fetches other ranks' endpoints, as the library does before a first
 * message, and checks them. It prints the time when it has left MPI_Init, and when it has read.
 * It never ends, since MPI_Finalize would try to reach ranks that do not exist. */
#include <err.h>
#include <mpi.h>
#include <pmix.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "contrib/bench/replay/endpoint.h"
#include "contrib/bench/replay/stages.h"

typedef struct {
    size_t size;
    uint8_t bytes[RECORD_BYTES_5];
} record_t;

static record_t fetch(pmix_proc_t proc, uint32_t rank, const char *key)
{
    pmix_value_t *value = NULL;
    proc.rank = rank;
    pmix_status_t status = PMIx_Get(&proc, key, NULL, 0, &value);
    if (status != PMIX_SUCCESS)
        errx(1, "cannot get %s of rank %u: %s", key, rank, PMIx_Error_string(status));
    record_t record = {.size = value->data.bo.size};
    if (value->type != PMIX_BYTE_OBJECT || record.size > sizeof record.bytes)
        errx(1, "%s of rank %u is not one endpoint", key, rank);
    memcpy(record.bytes, value->data.bo.bytes, record.size);
    PMIX_VALUE_RELEASE(value);
    return record;
}

static void check(const pmix_proc_t *self, uint32_t rank, const char *key, record_t expected)
{
    record_t got = fetch(*self, rank, key);
    if (!endpoint_rewrite(expected.bytes, expected.size, rank) || got.size != expected.size ||
        memcmp(got.bytes, expected.bytes, got.size) != 0)
        errx(1, "rank %u got a wrong endpoint for rank %u", self->rank, rank);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: reader neighbours|everyone GATE");
    MPI_Init(NULL, NULL);
    report("initialized");
    wait_at_gate(argv[2]);

    int world_size, major, minor;
    char library[MPI_MAX_LIBRARY_VERSION_STRING], key[PMIX_MAX_KEYLEN + 1];
    pmix_proc_t self;
    MPI_Comm_size(MPI_COMM_WORLD, &world_size);
    MPI_Get_library_version(library, &(int){0});
    if (sscanf(library, "Open MPI v%d.%d", &major, &minor) != 2 ||
        PMIx_Init(&self, NULL, 0) != PMIX_SUCCESS)
        errx(1, "this needs Open MPI over PMIx");
    snprintf(key, sizeof key, "btl.tcp.%d.%d", major, minor);

    uint32_t size = (uint32_t) world_size;
    record_t own = fetch(self, self.rank, key);
    if (strcmp(argv[1], "everyone") == 0) {
        /* Each rank begins with the one after itself, as in a pairwise all-to-all. */
        for (uint32_t distance = 1; distance < size; distance++) {
            uint32_t rank = (self.rank + distance) % size;
            if (rank / RANKS_PER_HOST != self.rank / RANKS_PER_HOST)
                check(&self, rank, key, own);
        }
    } else {
        check(&self, (self.rank + RANKS_PER_HOST) % size, key, own);
        check(&self, (self.rank + size - RANKS_PER_HOST) % size, key, own);
    }
    report("read");
    for (;;)
        pause();
}
