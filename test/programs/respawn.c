/* respawn COUNT
 *
 * Spawns itself COUNT times in a row; each child adds one to a number. With a COUNT of 0 it
 * publishes a name and looks it up instead.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static void use_names(void)
{
    char port[MPI_MAX_PORT_NAME] = "somewhere", found[MPI_MAX_PORT_NAME] = "";
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Publish_name("service", MPI_INFO_NULL, port);
    MPI_Lookup_name("service", MPI_INFO_NULL, found);
    MPI_Unpublish_name("service", MPI_INFO_NULL, port);
    printf("%s, then %s\n", found,
           MPI_Lookup_name("service", MPI_INFO_NULL, port) == MPI_SUCCESS ? "still there" : "gone");
}

int main(int argc, char **argv)
{
    MPI_Comm other;
    int total = 0, count = argc > 1 ? atoi(argv[1]) : 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&other);
    if (other != MPI_COMM_NULL) {
        MPI_Recv(&total, 1, MPI_INT, 0, 0, other, MPI_STATUS_IGNORE);
        MPI_Send(&(int){total + 1}, 1, MPI_INT, 0, 0, other);
        MPI_Comm_disconnect(&other);
    } else if (count == 0) {
        use_names();
    }
    for (int i = 0; i < count; i++) {
        MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other,
                       MPI_ERRCODES_IGNORE);
        MPI_Send(&total, 1, MPI_INT, 0, 0, other);
        MPI_Recv(&total, 1, MPI_INT, 0, 0, other, MPI_STATUS_IGNORE);
        MPI_Comm_disconnect(&other);
    }
    if (count > 0)
        printf("%d\n", total);
    return MPI_Finalize();
}
