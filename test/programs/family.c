/* family PARENT CHILD: spawns one copy of itself. When the two have met, each does as its word
 * says:
 *
 * wait:  prints its role and its pid, and waits in MPI for ever.
 * abort: calls MPI_Abort with 7.
 * stay:  disconnects, finalizes, and prints "stayed" once the file "go" exists.
 * leave: disconnects and finalizes.
 */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    MPI_Comm other;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&other);
    int is_child = other != MPI_COMM_NULL;
    if (!is_child)
        MPI_Comm_spawn(argv[0], argv + 1, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other,
                       MPI_ERRCODES_IGNORE);
    MPI_Barrier(other);
    const char *action = argv[1 + is_child];
    if (strcmp(action, "abort") == 0)
        MPI_Abort(MPI_COMM_WORLD, 7);
    if (strcmp(action, "wait") == 0) {
        printf("%s %d\n", is_child ? "child" : "parent", getpid());
        fflush(stdout);
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, other, MPI_STATUS_IGNORE);
    }
    MPI_Comm_disconnect(&other);
    MPI_Finalize();
    if (strcmp(action, "stay") == 0) {
        while (access("go", F_OK) != 0)
            usleep(10000);
        puts("stayed");
    }
    return 0;
}
