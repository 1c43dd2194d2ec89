#include "orte/tools/rollcalld/bootstrap_input.h"

#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "orte/mca/plm/base/bootstrap.h"
#include "orte/proto/message.h"

/* The first message is sent as the agent starts, so it has normally come before the daemon runs. If
 * it is only late, asking for it again costs a little time and does no harm. */
enum { PATIENCE_MILLISECONDS = 1000 };

/* It reads single bytes, as what follows the marker is for others to read. */
static bool skip_to_repeat(void)
{
    static const char marker[] = BOOTSTRAP_REPEAT_MARKER;
    size_t matched = 0;
    for (char byte; marker[matched] && read(STDIN_FILENO, &byte, 1) == 1;)
        matched = byte == marker[matched] ? matched + 1 : byte == marker[0];
    return !marker[matched];
}

static bool has_input(void)
{
    return poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, PATIENCE_MILLISECONDS) >
           0;
}

/* A later message is missing only where a repeat begins that another daemon has asked for. */
bytes_t *bootstrap_input_read(bool is_first)
{
    bytes_t *frame = !is_first || has_input() ? frame_read(STDIN_FILENO) : NULL;
    if (frame)
        return frame;
    if (is_first)
        fputs("\n" BOOTSTRAP_REQUEST "\n", stderr);
    return skip_to_repeat() ? frame_read(STDIN_FILENO) : NULL;
}
