/* lazy ACTION
 *
 * What must hold of a job's data however it reaches a host. A rank says on stderr what is wrong,
 * and then exits with 1.
 *
 * join       prints the job's size, and waits to be ended
 * alone FILE after a fence and a barrier, prints "fenced". Once FILE exists, rank 0 reads every
 *            rank, and prints which host each is on. The others wait for a file "done"
 * replaced   a key is put again, and a rank that has not read it yet must get the new value
 * late       a key that is put after the fence is found
 * merged     the same, while a get of an earlier key of that rank is under way
 * silent     the last rank enters a fence without having committed, and commits later
 */
#include <pmix.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static pmix_proc_t me;
static uint32_t size;

static void must(bool holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "rank %u: %s\n", me.rank, what);
        exit(1);
    }
}

static pmix_value_t *get(pmix_rank_t rank, const char *key)
{
    pmix_proc_t proc = me;
    pmix_value_t *value = NULL;
    proc.rank = rank;
    must(PMIx_Get(&proc, key, NULL, 0, &value) == PMIX_SUCCESS && value, key);
    return value;
}

static void put(const char *key, uint32_t base)
{
    pmix_value_t value = {.type = PMIX_UINT32, .data.uint32 = base + me.rank};
    must(PMIx_Put(PMIX_GLOBAL, key, &value) == PMIX_SUCCESS && PMIx_Commit() == PMIX_SUCCESS,
         "put");
}

static void expect(pmix_rank_t rank, const char *key, uint32_t base)
{
    must(get(rank, key)->data.uint32 == base + rank, "a wrong value");
}

static void fence(bool collect)
{
    pmix_info_t info = {0};
    PMIx_Info_load(&info, PMIX_COLLECT_DATA, &collect, PMIX_BOOL);
    must(PMIx_Fence(NULL, 0, &info, 1) == PMIX_SUCCESS, "fence");
}

static void await_file(const char *path)
{
    fflush(stdout);
    while (access(path, F_OK) != 0)
        usleep(10000);
}

static void alone(const char *path)
{
    put("first", 100);
    fence(true);
    fence(false);
    puts("fenced");
    await_file(path);
    for (pmix_rank_t rank = 0; me.rank == 0 && rank < size; rank++) {
        expect(rank, "first", 100);
        printf("%u on %s\n", rank, get(rank, PMIX_HOSTNAME)->data.string);
    }
    await_file("done");
}

/* A client keeps what it has read, so each round has another reader. */
static void replaced(void)
{
    for (uint32_t round = 0; round < 3; round++) {
        put("first", 100 * round);
        fence(true);
        if (me.rank == round)
            expect(size - 1, "first", 100 * round);
        fence(false);
    }
}

static void late(void)
{
    put("not.second", 300);
    put("first", 100);
    fence(true);
    if (me.rank % 2)
        expect(size - 1 - me.rank, "first", 100);
    put("second", 200);
    fence(false);
    expect(size - 1 - me.rank, "second", 200);
}

static void ignore_value(pmix_status_t status, pmix_value_t *value, void *context)
{
}

/* libpmix asks its host once for both keys, and names only the first. */
static void merged(void)
{
    static pmix_proc_t other;
    other = me;
    other.rank = size - 1 - me.rank;
    put("first", 100);
    fence(true);
    put("second", 200);
    fence(false);
    must(PMIx_Get_nb(&other, "first", NULL, 0, ignore_value, NULL) == PMIX_SUCCESS, "get");
    expect(other.rank, "second", 200);
}

static void silent(void)
{
    if (me.rank < size - 1)
        put("first", 100);
    fence(true);
    if (me.rank == size - 1)
        put("first", 100);
    fence(false);
    for (pmix_rank_t rank = 0; rank < size; rank++)
        expect(rank, "first", 100);
}

int main(int argc, char **argv)
{
    must(argc > 1 && PMIx_Init(&me, NULL, 0) == PMIX_SUCCESS, "init");
    size = get(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE)->data.uint32;
    if (strcmp(argv[1], "join") == 0) {
        printf("size=%u\n", size);
        await_file("done");
    } else if (strcmp(argv[1], "alone") == 0) {
        alone(argv[2]);
    } else if (strcmp(argv[1], "replaced") == 0) {
        replaced();
    } else if (strcmp(argv[1], "late") == 0) {
        late();
    } else if (strcmp(argv[1], "merged") == 0) {
        merged();
    } else {
        silent();
    }
    fence(false);
    return PMIx_Finalize(NULL, 0) != PMIX_SUCCESS;
}
