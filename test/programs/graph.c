/* graph
 *
 * Joins each rank to the one half the job away, and lets MPI reorder them. Rank 0 prints the sum of
 * the new ranks, and the new rank of each old one. With -DUNSEEN the call is looked up at run time,
 * as Python would do it, so the program's file does not show it.
 */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    int rank, size, new_rank, sum, weight = 100;
    MPI_Comm reordered;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
#ifdef UNSEEN
    __typeof__(MPI_Dist_graph_create) *create =
        dlsym(dlopen(NULL, RTLD_NOW), "MPI_Dist_graph_create");
#else
    __typeof__(MPI_Dist_graph_create) *create = MPI_Dist_graph_create;
#endif
    create(MPI_COMM_WORLD, 1, &rank, &(int){1}, &(int){(rank + size / 2) % size}, &weight,
           MPI_INFO_NULL, 1, &reordered);
    MPI_Comm_rank(reordered, &new_rank);
    MPI_Allreduce(&new_rank, &sum, 1, MPI_INT, MPI_SUM, reordered);
    int *order = calloc(size, sizeof *order);
    MPI_Gather(&new_rank, 1, MPI_INT, order, 1, MPI_INT, 0, MPI_COMM_WORLD);
    if (rank == 0) {
        printf("graph sum=%d order", sum);
        for (int i = 0; i < size; i++)
            printf(" %d", order[i]);
        putchar('\n');
    }
    free(order);
    MPI_Finalize();
    return 0;
}
