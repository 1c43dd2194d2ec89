/* mpiprobe [ACTION [RANK [CODE]]]
 *
 * With no ACTION: a ring, an allreduce and a count of hosts, printed by rank 0.
 * abort, segv, quit: RANK calls MPI_Abort(CODE), crashes, or exits with CODE without finalizing,
 *                    while the others wait in a barrier.
 * leave:             all finalize, and skip the exit handlers.
 * await FILE:        each prints "up", and finalizes once the file exists.
 * alltoall:          every rank sends to every other; rank 0 prints the sum of all that was sent.
 * universe:          prints MPI_UNIVERSE_SIZE, or "unset".
 * launch KEY VALUE COUNT PROGRAM...: spawns with an info key, and prints how many it got.
 * spawn:             two children are spawned and merged; rank 0 prints the merged size and sum.
 */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int sum_over(MPI_Comm comm, int mine)
{
    int sum;
    MPI_Allreduce(&mine, &sum, 1, MPI_INT, MPI_SUM, comm);
    return sum;
}

static void ring(int rank, int size)
{
    int left = (rank + size - 1) % size, got, local_rank;
    MPI_Comm host;
    MPI_Sendrecv(&rank, 1, MPI_INT, (rank + 1) % size, 0, &got, 1, MPI_INT, left, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_rank(host, &local_rank);
    int sum = sum_over(MPI_COMM_WORLD, got), hosts = sum_over(MPI_COMM_WORLD, local_rank == 0);
    if (rank == 0) {
        printf("size=%d sum=%d hosts=%d\n", size, sum, hosts);
    }
    MPI_Comm_free(&host);
}

static void spawn(char *program)
{
    char *args[] = {"spawn", NULL};
    MPI_Comm inter, all;
    int rank, size;
    MPI_Comm_get_parent(&inter);
    int is_child = inter != MPI_COMM_NULL;
    if (!is_child) {
        MPI_Comm_spawn(program, args, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter,
                       MPI_ERRCODES_IGNORE);
    }
    MPI_Intercomm_merge(inter, is_child, &all);
    MPI_Comm_rank(all, &rank);
    MPI_Comm_size(all, &size);
    int sum = sum_over(all, rank);
    if (rank == 0) {
        printf("merged=%d sum=%d\n", size, sum);
    }
    MPI_Comm_free(&all);
    MPI_Comm_disconnect(&inter);
}

static void all_to_all(int rank, int size)
{
    int got, sum = 0;
    for (int step = 0; step < size; step++) {
        int to = (rank + step) % size, from = (rank + size - step) % size, sent = rank * size + to;
        MPI_Sendrecv(&sent, 1, MPI_INT, to, 0, &got, 1, MPI_INT, from, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
        if (got != from * size + rank)
            MPI_Abort(MPI_COMM_WORLD, 3);
        sum += got;
    }
    sum = sum_over(MPI_COMM_WORLD, sum);
    if (rank == 0)
        printf("alltoall sum=%d\n", sum);
}

static void launch(char **words)
{
    MPI_Info info;
    MPI_Comm inter;
    int size;
    MPI_Info_create(&info);
    MPI_Info_set(info, words[0], words[1]);
    MPI_Comm_spawn(words[3], words + 4, atoi(words[2]), info, 0, MPI_COMM_SELF, &inter,
                   MPI_ERRCODES_IGNORE);
    MPI_Comm_remote_size(inter, &size);
    printf("launched %d\n", size);
    MPI_Comm_disconnect(&inter);
}

static void print_universe(void)
{
    int *size, is_set;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_UNIVERSE_SIZE, &size, &is_set);
    if (is_set)
        printf("%d\n", *size);
    else
        puts("unset");
}

static void misbehave(const char *action, int code)
{
    if (strcmp(action, "abort") == 0) {
        MPI_Abort(MPI_COMM_WORLD, code);
    } else if (strcmp(action, "segv") == 0) {
        if (code)
            puts("last words");
        signal(SIGSEGV, SIG_DFL);
        raise(SIGSEGV);
    }
    exit(code);
}

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc == 1) {
        ring(rank, size);
    } else if (strcmp(argv[1], "spawn") == 0) {
        spawn(argv[0]);

    } else if (strcmp(argv[1], "alltoall") == 0) {
        all_to_all(rank, size);
    } else if (strcmp(argv[1], "launch") == 0) {
        launch(argv + 2);
    } else if (strcmp(argv[1], "child") == 0) {
        MPI_Comm parent;
        MPI_Comm_get_parent(&parent);
        printf("child %s\n", getenv("GREETING") ? getenv("GREETING") : "-");
        MPI_Comm_disconnect(&parent);
    } else if (strcmp(argv[1], "universe") == 0) {
        print_universe();
    } else if (strcmp(argv[1], "await") == 0) {
        MPI_Barrier(MPI_COMM_WORLD);
        puts("up");
        while (access(argv[2], F_OK) != 0)
            usleep(10000);
    } else if (strcmp(argv[1], "leave") == 0) {
        MPI_Finalize();
        _exit(0);
    } else {
        if (rank == (argc > 2 ? atoi(argv[2]) : 0)) {
            misbehave(argv[1], argc > 3 ? atoi(argv[3]) : 0);
        }
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return 0;
}
