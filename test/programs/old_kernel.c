/* old_kernel COMMAND [ARG...]
 *
 * Runs a command without the system calls that came after Linux 4.18, which RHEL 8 has. Those are
 * numbered from 424 on every architecture.
 */
#include <errno.h>
#include <limits.h>

#include "refuse.h"

enum { FIRST_NEWER_CALL = 424 };

int main(int argc, char **argv)
{
    return run_without_calls(FIRST_NEWER_CALL, UINT_MAX, ENOSYS, argv);
}
