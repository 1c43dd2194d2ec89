/* pmi2probe ACTION: a client of Slurm's libpmi2. Any call that fails unexpectedly ends it with 3.
 *
 * keys:       two rounds of put, fence and get of all; each rank prints who it is.
 * job:        rank 0 prints job attributes.
 * node:       each rank waits for a node attribute that the first rank on its host puts.
 * ring:       twice; each rank prints its position and its neighbours.
 * names:      rank 0 publishes a name, and the last rank looks it up.
 * spawn:      rank 0 spawns two programs, which print what they were given.
 * connect:    prints whether PMI2_Job_Connect has failed.
 * abort:      the last rank aborts while the others are in a fence.
 * late WAIT FILE, gone WAIT: the others wait in a fence, a ring or for a node attribute, while the
 *             last rank waits for the file first, or finalizes and exits.
 * stuck:      all wait for a node attribute. The one that is refused puts it.
 */
#include <slurm/pmi2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void) 0 : give_up(#condition))
#define CALL(call) CHECK((call) == PMI2_SUCCESS)

static int spawned, size, rank, appnum;
static char job[256], value[PMI2_MAX_VALLEN];

static void give_up(const char *what)
{
    fprintf(stderr, "rank %d: not so: %s\n", rank, what);
    exit(3);
}

static int get(const char *key)
{
    return PMI2_KVS_Get(job, PMI2_ID_NULL, key, value, sizeof value, &(int){0});
}

static void keys(void)
{
    char key[32], wanted[64];
    for (int round = 0; round < 2; round++) {
        snprintf(key, sizeof key, "key-%d-%d", round, rank);
        snprintf(wanted, sizeof wanted, ";%s; a=b;;", key);
        CALL(PMI2_KVS_Put(key, wanted));
        CALL(PMI2_KVS_Fence());
        for (int other = 0; other < size; other++) {
            snprintf(key, sizeof key, "key-%d-%d", round, other);
            snprintf(wanted, sizeof wanted, ";%s; a=b;;", key);
            CALL(get(key));
            CHECK(strcmp(value, wanted) == 0);
        }
    }
    CHECK(get("absent") != PMI2_SUCCESS);
    printf("rank %d of %d, program %d\n", rank, size, appnum);
}

static void job_attributes(void)
{
    static const char *const names[] = {"PMI_process_mapping", "universeSize", "Absent"};
    for (int i = 0, found; rank == 0 && i < 3; i++) {
        CALL(PMI2_Info_GetJobAttr(names[i], value, sizeof value, &found));
        printf("%s %s\n", names[i], found ? value : "-");
    }
}

static void node_attributes(void)
{
    const char *local_rank =
        getenv(getenv("MPI_LOCALRANKID") ? "MPI_LOCALRANKID" : "SLURM_LOCALID");
    int found;
    CALL(PMI2_Info_GetNodeAttr("first", value, sizeof value, &found, 0));
    CHECK(local_rank && !found);
    CALL(PMI2_KVS_Fence());
    snprintf(value, sizeof value, "%d", rank);
    if (strcmp(local_rank, "0") == 0)
        CALL(PMI2_Info_PutNodeAttr("first", value));
    CALL(PMI2_Info_GetNodeAttr("first", value, sizeof value, &found, 1));
    CHECK(found);
    printf("rank %d is with %s\n", rank, value);
}

static void ring(const char *prefix)
{
    char left[32], right[32];
    int position, count;
    snprintf(value, sizeof value, "%s%d", prefix, rank);
    CALL(PMIX_Ring(value, &position, &count, left, right, sizeof left));
    printf("%d of %d: %s %s %s\n", position, count, left, value, right);
}

static void names(void)
{
    if (rank == 0)
        CALL(PMI2_Nameserv_publish("service", NULL, "port;1"));
    CALL(PMI2_KVS_Fence());
    if (rank == size - 1) {
        CALL(PMI2_Nameserv_lookup("service", NULL, value, sizeof value));
        printf("found %s\n", value);
    }
    CALL(PMI2_KVS_Fence());
    if (rank == 0) {
        CALL(PMI2_Nameserv_unpublish("service", NULL));
        CHECK(PMI2_Nameserv_lookup("service", NULL, value, sizeof value) != PMI2_SUCCESS);
    }
}

static void spawn(char **argv)
{
    if (spawned) {
        CALL(get("gift"));
        printf("child %d of %d, program %d, %s, %s\n", rank, size, appnum, argv[2], value);
    } else if (rank == 0) {
        const struct MPID_Info gift = {.key = "gift", .value = "from the parent"};
        const char **arguments[] = {(const char *[]){"spawn", "a;b"},
                                    (const char *[]){"spawn", "c d"}};
        CALL(PMI2_Job_Spawn(2, (const char *[]){argv[0], argv[0]}, (int[]){2, 2}, arguments,
                            (int[]){1, 2}, NULL, NULL, 1, (const struct MPID_Info *[]){&gift},
                            value, sizeof value, (int[3]){0}));
        CHECK(strcmp(value, job) != 0);
    }
}

static void wait_in(const char *kind)
{
    if (strcmp(kind, "fence") == 0)
        CALL(PMI2_KVS_Fence());
    else if (strcmp(kind, "ring") == 0)
        ring("r");
    else if (rank == size - 1)
        CALL(PMI2_Info_PutNodeAttr("segment", "here"));
    else
        CALL(PMI2_Info_GetNodeAttr("segment", value, sizeof value, &(int){0}, 1));
}

static void wait_for_each_other(void)
{
    if (PMI2_Info_GetNodeAttr("segment", value, sizeof value, &(int){0}, 1) != PMI2_SUCCESS) {
        puts("refused");
        CALL(PMI2_Info_PutNodeAttr("segment", "here"));
    }
}

int main(int argc, char **argv)
{
    CHECK(argc > 1);
    const char *action = argv[1];
    CALL(PMI2_Init(&spawned, &size, &rank, &appnum));
    CALL(PMI2_Job_GetId(job, sizeof job));
    if (strcmp(action, "keys") == 0) {
        keys();
    } else if (strcmp(action, "job") == 0) {
        job_attributes();
    } else if (strcmp(action, "node") == 0) {
        node_attributes();
    } else if (strcmp(action, "ring") == 0) {
        ring("a");
        ring("b");
    } else if (strcmp(action, "names") == 0) {
        names();
    } else if (strcmp(action, "spawn") == 0) {
        spawn(argv);
    } else if (strcmp(action, "connect") == 0) {
        puts(PMI2_Job_Connect(job, &(PMI2_Connect_comm_t){0}) ? "failed" : "connected");
    } else if (strcmp(action, "stuck") == 0) {
        wait_for_each_other();
    } else if (strcmp(action, "abort") == 0) {
        CALL(rank == size - 1 ? PMI2_Abort(1, "out of luck") : PMI2_KVS_Fence());
    } else {
        int is_late = strcmp(action, "late") == 0;
        CALL(PMI2_KVS_Fence());
        while (is_late && rank == size - 1 && access(argv[3], F_OK) != 0)
            usleep(10000);
        if (is_late || rank < size - 1)
            wait_in(argv[2]);
    }
    return PMI2_Finalize();
}
