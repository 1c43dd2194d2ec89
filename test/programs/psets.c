/* Prints the process set of every rank, as this rank is told it. */
#include <pmix.h>
#include <stdio.h>

int main(void)
{
    pmix_proc_t proc;
    pmix_value_t *size, *name;
    if (PMIx_Init(&proc, NULL, 0) != PMIX_SUCCESS)
        return 1;
    proc.rank = PMIX_RANK_WILDCARD;
    if (PMIx_Get(&proc, PMIX_JOB_SIZE, NULL, 0, &size) != PMIX_SUCCESS)
        return 1;
    for (proc.rank = 0; proc.rank < size->data.uint32; proc.rank++)
        printf("%s%s", proc.rank ? " " : "",
               PMIx_Get(&proc, PMIX_PSET_NAME, NULL, 0, &name) == PMIX_SUCCESS ? name->data.string
                                                                               : "?");
    putchar('\n');
    return PMIx_Finalize(NULL, 0) != PMIX_SUCCESS;
}
