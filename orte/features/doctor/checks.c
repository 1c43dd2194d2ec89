#include "orte/features/doctor/checks.h"

#include <dlfcn.h>
#include <errno.h>
#include <pwd.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#include "opal/sys/blocking.h"
#include "opal/sys/files.h"
#include "opal/util/text.h"
#include "orte/features/doctor/libraries.h"
#include "orte/hardware/fabric.h"

enum {
    ENOUGH_FILES = 4096,    /* for a few hundred ranks */
    ENOUGH_SHARED_MB = 256, /* a container's default is 64 */
    ENOUGH_TEMPORARY_MB = 64,
    TOLERATED_SKEW_SECONDS = 2, /* includes the time that the question takes to arrive */
};

static void check_login(const checked_host_t *host, checks_t *checks)
{
    struct passwd entry, *user = NULL;
    char space[4096];
    call_note_path("the name service");
    getpwuid_r(geteuid(), &entry, space, sizeof space, &user);
    if (user)
        checks_add(checks, host->self, CHECK_LOGIN, NULL, "as %s, uid %u", user->pw_name,
                   geteuid());
    else
        checks_add(checks, host->self, CHECK_LOGIN, NULL, "as uid %u, which has no name",
                   geteuid());
    checks_add(checks, host->self, CHECK_VERSION, NULL, "Rollcall " PACKAGE_VERSION);
}

static void check_folder(const checked_host_t *host, const char *folder, checks_t *checks)
{
    if (!file_allows(folder, X_OK))
        checks_add(checks, host->self, CHECK_FOLDER,
                   "mount it there, or use -wdir or --preload-files", "%s: %s", folder,
                   strerror(errno));
    else
        checks_add(checks, host->self, CHECK_FOLDER, NULL, "%s is there%s", folder,
                   access(folder, W_OK) == 0 ? "" : ", read-only");
}

static void check_space(const checked_host_t *host, const char *folder, unsigned enough_mb,
                        const char *cure, checks_t *checks)
{
    struct statvfs space;
    if (!file_allows(folder, W_OK) || statvfs(folder, &space) != 0)
        checks_add(checks, host->self, CHECK_SCRATCH, cure, "%s: %s", folder, strerror(errno));
    else if ((uint64_t) space.f_bavail * space.f_frsize < (uint64_t) enough_mb << 20)
        checks_add(checks, host->self, CHECK_SCRATCH, cure, "%s has less than %u MB free", folder,
                   enough_mb);
    else
        checks_add(checks, host->self, CHECK_SCRATCH, NULL, "%s has room", folder);
}

static void check_limits(const checked_host_t *host, checks_t *checks)
{
    struct rlimit files, locked;
    getrlimit(RLIMIT_NOFILE, &files);
    getrlimit(RLIMIT_MEMLOCK, &locked);
    checks_add(checks, host->self, CHECK_LIMITS,
               files.rlim_max < ENOUGH_FILES
                   ? "each rank takes about 4; raise the hard limit on nofile in limits.conf"
                   : NULL,
               "%llu open files", (unsigned long long) files.rlim_max);
    if (locked.rlim_cur == RLIM_INFINITY)
        checks_add(checks, host->self, CHECK_LIMITS, NULL, "unlimited locked memory");
    else
        checks_add(checks, host->self, CHECK_LIMITS,
                   fabric_has_rdma_device() ? "ranks that use RDMA need more; " LOCKED_MEMORY_CURE
                                            : NULL,
                   "%llu kB of locked memory", (unsigned long long) locked.rlim_cur >> 10);
}

static void check_clock(const checked_host_t *host, double asked_at, checks_t *checks)
{
    double skew = (double) time(NULL) - asked_at, size = skew < 0 ? -skew : skew;
    if (size <= TOLERATED_SKEW_SECONDS)
        checks_add(checks, host->self, CHECK_CLOCK, NULL, "within %d s of the launch host's",
                   TOLERATED_SKEW_SECONDS);
    else
        checks_add(
            checks, host->self, CHECK_CLOCK,
            "times in logs and on shared files will mislead; run chrony or another NTP client",
            "%.0f s %s the launch host's", size, skew < 0 ? "behind" : "ahead of");
}

/* Only a link over TCP is sealed by us. */
static void check_uplink(const checked_host_t *host, checks_t *checks)
{
    if (host->uplink == UPLINK_BY_TCP)
        checks_add(checks, host->self, CHECK_CONTROL_LINK, NULL,
                   "TCP to the daemon that started it");
    else
        checks_add(checks, host->self, CHECK_CONTROL_LINK,
                   "set oob_tcp_port and open it in the firewall, or name the network with "
                   "oob_tcp_if_include",
                   "TCP does not get through, so each launch waits for it and then uses the "
                   "agent's stdin and stdout");
}

static bool has_fuse(void)
{
    char *path = installed_path(ROLLCALL_PLUGIN_FOLDER "/rollcall_fuse.so");
    call_note_path(path);
    void *plugin = dlopen(path, RTLD_LAZY);
    free(path);
    return plugin && dlclose(plugin) == 0;
}

void checks_make(void *context)
{
    checked_host_t *host = context;
    const checkup_t *question = &host->checkup;
    checks_t *checks = &host->checks;
    const char *tmpdir = env_get(&host->env, "TMPDIR");
    check_clock(host, question->asked_at, checks);
    check_login(host, checks);
    check_folder(host, question->folder ? question->folder : "/", checks);
    check_space(host, tmpdir && *tmpdir ? tmpdir : "/tmp", ENOUGH_TEMPORARY_MB,
                "make room, or set TMPDIR for logins", checks);
    check_space(host, "/dev/shm", ENOUGH_SHARED_MB,
                "ranks on one host talk through it; enlarge it, as with docker's --shm-size",
                checks);
    check_limits(host, checks);
    host->has_fuse = has_fuse();
    if (host->uplink)
        check_uplink(host, checks);
    env_merge(&host->env, &question->forwarded);
    libraries_check_installed(host->self, &host->env, checks);
    if (question->program)
        libraries_check_program(host->self, question, &host->env, checks);
}
