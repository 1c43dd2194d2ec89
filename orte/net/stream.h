/* A link over a byte stream: a socket, or a pair of pipes. */
#pragma once

#include "orte/net/link.h"

/* Both take the descriptors. `in` may be -1 for a link that only writes. */
link_t *stream_link(loop_t *loop, int fd);
link_t *stream_link_over(loop_t *loop, int in, int out);
