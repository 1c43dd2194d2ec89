/* deadlock [ahead]
 *
 * All ranks print "up" and enter a barrier, but for rank 1. That waits for a message that nobody
 * sends, or with an argument runs ahead into MPI_Finalize.
 */
#include <mpi.h>
#include <stdio.h>

static void exchange_halo(int rank)
{
    int value;
    if (rank == 1) /* nobody sends this */
        MPI_Recv(&value, 1, MPI_INT, 0, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    puts("up");
    fflush(stdout);
    if (argc == 1)
        exchange_halo(rank);
    if (argc == 1 || rank != 1)
        MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
