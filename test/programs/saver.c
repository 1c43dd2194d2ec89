/* saver NAME SECONDS [STATUS]
 *
 * A rank that takes its time over a checkpoint. It appends the number of each signal that it gets
 * to NAME.RANK, and prints it. SECONDS after the first, it makes NAME.RANK.saved and exits with 0.
 * With a STATUS, rank 0 does so at once and exits with that. With SECONDS of -1, it goes on until
 * there is a file NAME.stop.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#ifdef WITH_MPI
#include <mpi.h>
#endif

static int log_fd;
static volatile sig_atomic_t warned;

static void on_signal(int number)
{
    char line[] = {(char) ('0' + number / 10), (char) ('0' + number % 10), '\n'};
    warned = write(log_fd, line, sizeof line) > 0 && write(STDOUT_FILENO, line, sizeof line) > 0;
}

static void rest(long milliseconds)
{
    struct timespec left = {milliseconds / 1000, milliseconds % 1000 * 1000000};
    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

int main(int argc, char **argv)
{
    const char *rank = getenv("PMI_RANK");
    if (argc < 3 || !rank)
        return 2;
#ifdef WITH_MPI
    MPI_Init(&argc, &argv);
#endif
    char path[256], stop[256];
    for (int number = 1; number < NSIG; number++)
        if (number != SIGCONT && number != SIGCHLD)
            signal(number, on_signal);
    snprintf(path, sizeof path, "%s.%s", argv[1], rank);
    snprintf(stop, sizeof stop, "%s.stop", argv[1]);
    /* The file tells the test that signals may come, so none is handled until it can be logged. */
    sigset_t all, earlier;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &earlier);
    log_fd = open(path, O_WRONLY | O_CREAT | O_APPEND, 0666);
    sigprocmask(SIG_SETMASK, &earlier, NULL);

    long seconds = strtol(argv[2], NULL, 10);
    while (seconds < 0 ? access(stop, F_OK) != 0 : !warned)
        rest(20);
    int is_early = argc > 3 && rank[0] == '0';
    rest(is_early || seconds < 0 ? 0 : seconds * 1000);
    snprintf(path, sizeof path, "%s.%s.saved", argv[1], rank);
    if (puts("saved") < 0 || fflush(stdout) != 0 || creat(path, 0666) < 0)
        return 3;
    return is_early ? (int) strtol(argv[3], NULL, 10) : 0;
}
