/* sessions PSET...
 *
 * Makes a communicator from each process set that this rank is in, with MPI Sessions alone. The
 * first rank of each prints its size and the sum of its ranks.
 */
#include <mpi.h>
#include <stdio.h>

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
static void use_pset(MPI_Session session, const char *name)
{
    MPI_Group group;
    MPI_Comm comm;
    int rank, size, sum;
    MPI_Group_from_session_pset(session, name, &group);
    MPI_Group_rank(group, &rank);
    if (rank != MPI_UNDEFINED) {
        MPI_Comm_create_from_group(group, name, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
        MPI_Comm_size(comm, &size);
        MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm);
        if (rank == 0)
            printf("%s size=%d sum=%d\n", name, size, sum);
        MPI_Comm_free(&comm);
    }
    MPI_Group_free(&group);
}

int main(int argc, char **argv)
{
    MPI_Session session;
    int count;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Session_get_num_psets(session, MPI_INFO_NULL, &count);
    for (int i = 1; i < argc; i++)
        use_pset(session, argv[i]);
    return MPI_Session_finalize(&session);
}
#endif
