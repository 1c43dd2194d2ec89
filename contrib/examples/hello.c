/* Each rank says where it is, and rank 0 counts them all. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    char host[MPI_MAX_PROCESSOR_NAME];
    int rank, size, length, local_rank, hosts;
    MPI_Comm neighbours;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Get_processor_name(host, &length);
    printf("rank %d is on %s\n", rank, host);
    fflush(stdout);

    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &neighbours);
    MPI_Comm_rank(neighbours, &local_rank);
    MPI_Reduce(&(int){local_rank == 0}, &hosts, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%d rank%s on %d host%s\n", size, size == 1 ? "" : "s", hosts,
               hosts == 1 ? "" : "s");
    MPI_Comm_free(&neighbours);
    return MPI_Finalize();
}
