/* The search looks at a command's arguments and along PATH, which mpirun has no need of, so it is
 * given up when it is stuck. It runs in a child rather than on a thread: a thread that waits behind
 * another process's lookup of the same name cannot be killed, and mpirun could then never exit. */
#include "orte/libraries/site_files.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "opal/sys/children.h"
#include "opal/sys/files.h"
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/libraries/linkage.h"
#include "orte/libraries/open_mpi.h"
#include "orte/libraries/treematch.h"
#include "orte/libraries/wrappers.h"

enum { PATIENCE_SECONDS = 2, CHECK_MILLISECONDS = 100 };

/* In memory that the child shares. */
typedef struct {
    program_traits_t traits;
    char folder[PATH_MAX]; /* or "" */
    trace_t trace;
} search_t;

static void search_for_folder(search_t *search, const strv_t *argv)
{
    strv_t env = {0};
    strv_extend(&env, environ);
    linkage_t linkage = argv && argv->count ? linkage_of_command(argv, NULL, &env) : (linkage_t){0};
    search->traits.is_open_mpi = linkage_mentions(&linkage, OPEN_MPI_SONAME);
    bool has_other_mpi = !search->traits.is_open_mpi && linkage_has_mpich(&linkage);
    char *library = linkage_find(&linkage, OPEN_MPI_SONAME, NULL, &env);
    search->traits.reordering = treematch_guess(&linkage, library, &env);
    if (!library && !has_other_mpi) {
        search->traits.has_mpichs_wrapper = !search->traits.is_open_mpi && wrapper_is_mpichs();
        linkage_clear(&linkage);
        linkage = linkage_of_command(&(strv_t){.items = (char *[]){"ompi_info", NULL}, .count = 1},
                                     NULL, &env);
        library = linkage_find(&linkage, OPEN_MPI_SONAME, NULL, &env);
    }
    if (!has_other_mpi && (library || getenv("OPAL_SYSCONFDIR") || getenv("OPAL_PREFIX"))) {
        char *folder = open_mpi_site_folder(library, &env);
        snprintf(search->folder, sizeof search->folder, "%s", folder);
        free(folder);
    }
    free(library);
    linkage_clear(&linkage);
    strv_clear(&env);
}

static _Noreturn void search_as_child(search_t *search, const strv_t *argv, int held)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(held, STDIN_FILENO);
    fd_close_from(STDOUT_FILENO);
    trace_this_thread(&search->trace);
    search_for_folder(search, argv);
    _exit(0);
}

/* The child's end of the pipe closes as the child exits. */
static void await_child(pid_t child, int pipe_end, const search_t *search)
{
    while (poll(&(struct pollfd){.fd = pipe_end}, 1, CHECK_MILLISECONDS) <= 0) {
        const char *path = trace_stuck_path(&search->trace, PATIENCE_SECONDS);
        if (path) {
            log_notice("%s does not answer, so Open MPI's site settings are not read; is its file "
                       "system hung?",
                       path);
            kill(child, SIGKILL);
            return;
        }
    }
    waitpid(child, NULL, 0);
}

strv_t site_files_find(const job_spec_t *spec, program_traits_t *traits)
{
    static const char *const names[] = {"prte-mca-params.conf", OPEN_MPI_SITE_FILE,
                                        OPEN_MPI_OVERRIDE_FILE};
    const strv_t *argv = spec && spec->segment_count ? &spec->segments->program.argv : NULL;
    search_t *search =
        mmap(NULL, sizeof *search, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (search == MAP_FAILED)
        out_of_memory();
    int ends[2] = {-1, -1};
    pid_t child = pipe(ends) == 0 ? fork() : -1;
    if (child == 0)
        search_as_child(search, argv, ends[1]);
    fd_close(&ends[1]);
    if (child > 0)
        await_child(child, ends[0], search);
    else
        search_for_folder(search, argv);
    fd_close(&ends[0]);
    strv_t files = {0};
    for (size_t i = 0; *search->folder && i < COUNT_OF(names); i++)
        strv_take(&files, absolute_path(search->folder, names[i]));
    if (traits)
        *traits = search->traits;
    munmap(search, sizeof *search);
    return files;
}
