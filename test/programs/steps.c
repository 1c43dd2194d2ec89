/* steps NAME [STEP ARGUMENT]...
 *
 * One rank of a job that deals with other jobs. It leaves its namespace in the file NAME, prints
 * its node rank, and takes the steps: "await FILE", or with another job's name "connect",
 * "disconnect" or "fetch". It prints how each of those went.
 */
#include <pmix.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void await(const char *path)
{
    while (access(path, F_OK) != 0)
        usleep(5000);
}

/* The target of a symbolic link appears all at once. */
static pmix_proc_t job_named(const char *name)
{
    pmix_proc_t job = {.rank = PMIX_RANK_WILDCARD};
    while (readlink(name, job.nspace, sizeof job.nspace - 1) < 0)
        usleep(5000);
    return job;
}

static pmix_status_t take_step(const char *step, pmix_proc_t own, pmix_proc_t other)
{
    bool is_first = strcmp(own.nspace, other.nspace) < 0;
    const pmix_proc_t both[] = {is_first ? own : other, is_first ? other : own};
    if (strcmp(step, "connect") == 0)
        return PMIx_Connect(both, 2, NULL, 0);
    if (strcmp(step, "disconnect") == 0)
        return PMIx_Disconnect(both, 2, NULL, 0);
    other.rank = 0;
    return PMIx_Get(&other, "address", NULL, 0, &(pmix_value_t *){0});
}

int main(int argc, char **argv)
{
    pmix_proc_t self;
    pmix_value_t *node_rank;
    setlinebuf(stdout);
    if (argc < 2 || PMIx_Init(&self, NULL, 0) != PMIX_SUCCESS ||
        PMIx_Get(&self, PMIX_NODE_RANK, NULL, 0, &node_rank) != PMIX_SUCCESS ||
        PMIx_Put(PMIX_GLOBAL, "address", node_rank) != PMIX_SUCCESS ||
        PMIx_Commit() != PMIX_SUCCESS || symlink(self.nspace, argv[1]) != 0)
        return 1;
    printf("node rank %u\n", node_rank->data.uint16);
    for (int i = 2; i + 1 < argc; i += 2) {
        if (strcmp(argv[i], "await") == 0) {
            await(argv[i + 1]);
        } else {
            pmix_status_t status = take_step(argv[i], job_named(argv[1]), job_named(argv[i + 1]));
            printf("%s %s\n", argv[i], status == PMIX_SUCCESS ? "worked" : "failed");
        }
    }
    return PMIx_Finalize(NULL, 0) != PMIX_SUCCESS;
}
