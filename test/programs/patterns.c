/* patterns KIND [SECONDS]
 *
 * A silent MPI job. Without SECONDS it hangs, and rank 1 is the cause. With SECONDS it is healthy,
 * and ends after about so long.
 */
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { ODD_RANK = 1 };

static int rank;
static double end;

/* Unlike MPI_Wtime, this shows no call of MPI's that returns. */
static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double) time.tv_sec + (double) time.tv_nsec / 1e9;
}

static void receive_unsent(void)
{
    MPI_Recv(&(int){0}, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void reduce_alone(void)
{
    MPI_Allreduce(&(int){0}, &(int){0}, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

static void finalize_early(void)
{
    MPI_Finalize();
    pause();
}

static void stop_self(void)
{
    raise(SIGSTOP);
}

static void read_empty_pipe(void)
{
    int ends[2];
    if (pipe(ends) != 0 || read(ends[0], &(char){0}, 1) >= 0)
        abort();
}

static void lock_twice(void)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&mutex);
    pthread_mutex_lock(&mutex);
}

static void await_stuck_child(void)
{
    if (system("sleep 100000") != 0)
        exit(1);
}

static void poll_for_ever(void)
{
    for (;;)
        usleep(100000);
}

static void spin_for_ever(void)
{
    for (volatile int is_ready = 0; !is_ready;)
        continue;
}

static void compute(void)
{
    volatile double sum = 0;
    while (now() < end)
        for (int i = 0; i < 100000; i++)
            sum += i;
}

static void *compute_on_thread(void *unused)
{
    compute();
    return NULL;
}

static void await_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, compute_on_thread, NULL);
    pthread_join(thread, NULL);
}

static void await_child(void)
{
    pid_t child = fork();
    if (child == 0) {
        compute();
        _exit(0);
    }
    waitpid(child, NULL, 0);
}

static void write_slowly(void)
{
    static const char block[512];
    int fd = open("checkpoint", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    while (now() < end && write(fd, block, sizeof block) > 0)
        usleep(200000);
    close(fd);
}

static void sleep_once(void)
{
    double left = end - now();
    sleep((unsigned) left);
}

static void reduce_slowly(void *in, void *out, int *count, MPI_Datatype *type)
{
    compute();
}

static void reduce_with_callback(void)
{
    MPI_Op operation;
    MPI_Op_create(reduce_slowly, 1, &operation);
    MPI_Reduce_local(&(int){0}, &(int){0}, 1, MPI_INT, operation);
}

/* Every round is the same call at the same line, with the same values. */
static void reduce_in_a_loop(void)
{
    for (int goes_on = 1; goes_on;)
        MPI_Allreduce(&(int){now() < end}, &goes_on, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
}

static void on_alarm(int number)
{
}

static void reduce_under_a_timer(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL,
              &(struct itimerval){.it_interval.tv_usec = 5000, .it_value.tv_usec = 5000}, NULL);
    reduce_in_a_loop();
}

static const struct {
    const char *name;
    void (*run)(void);
    int is_for_all; /* or else the others go on to a barrier */
} kinds[] = {{"recv", receive_unsent},
             {"mismatch", reduce_alone},
             {"finalize", finalize_early},
             {"stop", stop_self},
             {"read", read_empty_pipe},
             {"mutex", lock_twice},
             {"stuck-child", await_stuck_child},
             {"poll", poll_for_ever},
             {"spin", spin_for_ever},
             {"all-recv", receive_unsent, 1},
             {"compute", compute},
             {"thread", await_thread},
             {"child", await_child},
             {"write", write_slowly},
             {"sleep", sleep_once},
             {"callback", reduce_with_callback},
             {"loop", reduce_in_a_loop, 1},
             {"timer", reduce_under_a_timer, 1}};

int main(int argc, char **argv)
{
    size_t kind = 0;
    while (kind < sizeof kinds / sizeof *kinds &&
           (argc < 2 || strcmp(argv[1], kinds[kind].name) != 0))
        kind++;
    if (kind == sizeof kinds / sizeof *kinds) {
        fputs("usage: patterns KIND [SECONDS]\n", stderr);
        return 2;
    }
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &(int){0});
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm others;
    MPI_Comm_dup(MPI_COMM_WORLD, &others);
    end = now() + (argc > 2 ? strtod(argv[2], NULL) : 0);
    if (rank == ODD_RANK || kinds[kind].is_for_all)
        kinds[kind].run();
    MPI_Barrier(others);
    return MPI_Finalize();
}
