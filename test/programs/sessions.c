/* With MPI Sessions alone: makes a communicator of all ranks, and one each of the even and the odd.
 * The first rank of each prints its size and the sum of its world ranks. Rank 0 lists the process
 * sets.
 */
#include <mpi.h>
#include <stdio.h>

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
static void use_group(MPI_Group group, const char *name, int world_rank)
{
    MPI_Comm comm;
    int rank, size, sum;
    MPI_Comm_create_from_group(group, name, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    MPI_Allreduce(&world_rank, &sum, 1, MPI_INT, MPI_SUM, comm);
    if (rank == 0)
        printf("%s size=%d sum=%d\n", name, size, sum);
    MPI_Comm_free(&comm);
}

static void list_psets(MPI_Session session)
{
    int count;
    MPI_Session_get_num_psets(session, MPI_INFO_NULL, &count);
    for (int i = 0; i < count; i++) {
        char name[MPI_MAX_PSET_NAME_LEN];
        MPI_Session_get_nth_pset(session, MPI_INFO_NULL, i, &(int){sizeof name}, name);
        printf("pset %s\n", name);
    }
    fflush(stdout);
}

int main(void)
{
    MPI_Session session;
    MPI_Group world, half;
    int rank, size;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &world);
    MPI_Group_rank(world, &rank);
    MPI_Group_size(world, &size);
    if (rank == 0)
        list_psets(session);
    use_group(world, "all", rank);
    MPI_Group_range_incl(world, 1, (int[][3]){{rank % 2, size - 1, 2}}, &half);
    use_group(half, rank % 2 ? "odd" : "even", rank);
    MPI_Group_free(&half);
    MPI_Group_free(&world);
    return MPI_Session_finalize(&session);
}
#endif
