/* persist FILE
 *
 * A job to take ranks from. After a first fence every rank prints "up", and goes on fencing. Rank 0
 * must live: it tells the others when FILE exists, and they then do a few more and print "RANK
 * last". Each fence brings rank 0's word, which shows that all are in the same one.
 */
#include <pmix.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { LAST_ROUNDS = 3 };

static void must(bool holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "persist: %s has failed\n", what);
        exit(1);
    }
}

/* Returns what rank 0 has brought. */
static bool fence(const pmix_proc_t *me, int round, bool word)
{
    pmix_key_t key;
    pmix_info_t options[2];
    pmix_value_t *value;
    pmix_proc_t first = *me;
    first.rank = 0;
    snprintf(key, sizeof key, "persist.%d", round);
    PMIx_Info_load(&options[0], PMIX_COLLECT_DATA, &(bool){true}, PMIX_BOOL);
    PMIx_Info_load(&options[1], PMIX_IMMEDIATE, &(bool){true}, PMIX_BOOL);
    PMIx_Put(PMIX_GLOBAL, key, &(pmix_value_t){PMIX_BOOL, .data.flag = word});
    must(PMIx_Commit() == PMIX_SUCCESS, "a commit");
    must(PMIx_Fence(NULL, 0, &options[0], 1) == PMIX_SUCCESS, "a fence");
    must(PMIx_Get(&first, key, &options[1], 1, &value) == PMIX_SUCCESS, "a get");
    word = value->data.flag;
    free(value);
    return word;
}

int main(int argc, char **argv)
{
    pmix_proc_t me;
    must(argc == 2 && PMIx_Init(&me, NULL, 0) == PMIX_SUCCESS, "the start");
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (int round = 0, left = LAST_ROUNDS; left > 0; round++) {
        left -= fence(&me, round, access(argv[1], F_OK) == 0);
        if (round == 0)
            puts("up");
    }
    printf("%u last\n", me.rank);
    return PMIx_Finalize(NULL, 0) != PMIX_SUCCESS;
}
