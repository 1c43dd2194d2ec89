/* no_perf COMMAND [ARG...]
 *
 * Runs a command without perf events, as Debian's kernel does for all users but root.
 */
#include <errno.h>
#include <sys/syscall.h>

#include "refuse.h"

int main(int argc, char **argv)
{
    return run_without_calls(SYS_perf_event_open, SYS_perf_event_open, EACCES, argv);
}
