/* Goes on when a rank dies. It needs Open MPI 5:
 *
 *     mpicc survive.c -o survive
 *     mpirun --with-ft ulfm -n 4 ./survive
 */
#include <mpi.h>
/* It must come second. */
#include <mpi-ext.h>
#include <signal.h>
#include <stdio.h>

#if OMPI_MAJOR_VERSION < 5
int main(void)
{
    fputs("this needs Open MPI 5\n", stderr);
    return 1;
}
#else
enum { STEPS = 10 };

/* Some ranks may see a step fail while others see it succeed, so they agree on which it was. */
static int do_step(MPI_Comm workers, int *count)
{
    int one = 1, is_done = MPI_Allreduce(&one, count, 1, MPI_INT, MPI_SUM, workers) == MPI_SUCCESS;
    if (!is_done)
        MPIX_Comm_revoke(workers); /* frees those who are still waiting in it */
    return MPIX_Comm_agree(workers, &is_done) == MPI_SUCCESS && is_done;
}

int main(int argc, char **argv)
{
    MPI_Comm workers, survivors;
    int rank, count = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_dup(MPI_COMM_WORLD, &workers);
    for (int step = 0; step < STEPS; step++) {
        if (rank == 1 && step == STEPS / 2)
            raise(SIGKILL); /* stands for a real failure */
        while (!do_step(workers, &count)) {
            MPIX_Comm_shrink(workers, &survivors);
            MPI_Comm_free(&workers);
            workers = survivors;
        }
    }
    MPI_Comm_rank(workers, &rank);
    if (rank == 0)
        printf("%d ranks have finished all %d steps\n", count, STEPS);
    MPI_Comm_free(&workers);
    MPI_Finalize();
    return 0;
}
#endif
