/* fences SEED ROUNDS
 *
 * Fences over random subsets of the job, entered at different times, each with fresh data of a
 * random size. Every member checks every other member's data. Even rounds collect the data in the
 * fence; odd rounds do not, so it must be fetched on demand. Rank 0 prints "fences ok".
 */
#include <pmix.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_BYTES = 100000 };

static void must(pmix_status_t status, const char *what)
{
    if (status != PMIX_SUCCESS) {
        fprintf(stderr, "fences: %s: %s\n", what, PMIx_Error_string(status));
        exit(1);
    }
}

static uint64_t mix(uint64_t a, uint64_t b)
{
    uint64_t x = (a + 1) * 0x9e3779b97f4a7c15u ^ (b + 1) * 0xbf58476d1ce4e5b9u;
    x = (x ^ x >> 31) * 0x94d049bb133111ebu;
    return x ^ x >> 29;
}

static size_t make_blob(char *data, uint64_t round, pmix_rank_t rank)
{
    uint64_t id = mix(round, rank);
    size_t size = 1 + mix(id, 0) % (id % 8 == 0 ? MAX_BYTES : 200);
    for (size_t i = 0; i < size; i++) {
        data[i] = (char) mix(id, i + 1);
    }
    return size;
}

static void one_round(pmix_proc_t me, uint32_t ranks, uint64_t round, unsigned number)
{
    static char data[MAX_BYTES];
    pmix_proc_t *members = calloc(ranks, sizeof *members);
    size_t count = 0;
    for (pmix_rank_t rank = 0; rank < ranks; rank++) {
        if (mix(round + 1, rank) % 2 == mix(round + 1, me.rank) % 2) {
            members[count] = me;
            members[count++].rank = rank;
        }
    }
    pmix_key_t key;
    snprintf(key, sizeof key, "fences.%u", number);
    pmix_value_t blob = {.type = PMIX_BYTE_OBJECT,
                         .data.bo = {data, make_blob(data, round, me.rank)}};
    must(PMIx_Put(PMIX_GLOBAL, key, &blob), "put");
    must(PMIx_Commit(), "commit");

    usleep(mix(round + 2, me.rank) % 3000);
    bool collect = number % 2 == 0;
    pmix_info_t info;
    PMIx_Info_load(&info, PMIX_COLLECT_DATA, &collect, PMIX_BOOL);
    must(PMIx_Fence(members, count, &info, 1), "fence");

    for (size_t i = 0; i < count; i++) {
        pmix_value_t *value;
        must(PMIx_Get(&members[i], key, NULL, 0, &value), key);
        size_t size = make_blob(data, round, members[i].rank);
        if (value->data.bo.size != size || memcmp(value->data.bo.bytes, data, size) != 0) {
            fprintf(stderr, "fences: wrong %s from rank %u\n", key, members[i].rank);
            exit(1);
        }
    }
    free(members);
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fprintf(stderr, "usage: fences SEED ROUNDS\n");
        return 2;
    }
    pmix_proc_t me, job;
    pmix_value_t *value;
    must(PMIx_Init(&me, NULL, 0), "init");
    job = me;
    job.rank = PMIX_RANK_WILDCARD;
    must(PMIx_Get(&job, PMIX_JOB_SIZE, NULL, 0, &value), "job size");
    for (unsigned number = 0; number < (unsigned) atoi(argv[2]); number++) {
        one_round(me, value->data.uint32, mix(atoi(argv[1]), number), number);
    }
    must(PMIx_Fence(&job, 1, NULL, 0), "last fence");
    if (me.rank == 0) {
        puts("fences ok");
    }
    must(PMIx_Finalize(NULL, 0), "finalize");
    return 0;
}
