/* place COUNT [KEY=VALUE...]
 *
 * Spawns COUNT of itself with those info keys. Each child prints its rank, its host, and how many
 * CPUs it may use.
 */
#define _GNU_SOURCE 1
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void report(void)
{
    char host[256];
    cpu_set_t cpus;
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    gethostname(host, sizeof host);
    sched_getaffinity(0, sizeof cpus, &cpus);
    printf("%d %s %d\n", rank, host, CPU_COUNT(&cpus));
}

static MPI_Comm spawn(char **argv)
{
    MPI_Comm children;
    MPI_Info info;
    MPI_Info_create(&info);
    for (char **word = argv + 2; *word; word++) {
        const char *key = strsep(word, "=");
        MPI_Info_set(info, key, *word);
    }
    MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, atoi(argv[1]), info, 0, MPI_COMM_SELF, &children,
                   MPI_ERRCODES_IGNORE);
    MPI_Info_free(&info);
    return children;
}

int main(int argc, char **argv)
{
    MPI_Comm other;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&other);
    if (other == MPI_COMM_NULL)
        other = spawn(argv);
    else
        report();
    MPI_Comm_disconnect(&other);
    return MPI_Finalize();
}
