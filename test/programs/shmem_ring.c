/* shmem_ring [STATUS]
 * An OpenSHMEM program. Each PE writes its number to the next one, and prints what it was given.
 * With a STATUS, the last PE then calls shmem_global_exit while the others wait for it. */
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    shmem_init();
    int me = shmem_my_pe(), count = shmem_n_pes();
    int *received = shmem_malloc(sizeof *received);
    shmem_int_p(received, me, (me + 1) % count);
    shmem_barrier_all();
    if (argc > 1 && me == count - 1)
        shmem_global_exit((int) strtol(argv[1], NULL, 10));
    shmem_barrier_all();
    printf("%d of %d got %d\n", me, count, *received);
    shmem_free(received);
    shmem_finalize();
    return 0;
}
