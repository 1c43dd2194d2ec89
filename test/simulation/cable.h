/* A simulated connection. Each direction keeps its order, and nothing else does. */
#pragma once

#include "orte/net/link.h"
#include "test/simulation/clock.h"

typedef struct cable cable_t;

/* Over an agent's pipes, neither end can tell a close from a break. The links are their owners' to
 * destroy. `sent`, unless it is NULL, counts the bytes from the first. */
cable_t *cable_create(process_clock_t *first, process_clock_t *second, link_t *links[2],
                      uint64_t *sent, bool is_over_agent);
/* The links may outlive this, and the reverse. */
void cable_release(cable_t *cable);

/* What is on its way is lost, and both ends hear that it has ended. */
void cable_end(cable_t *cable, link_ending_t ending);
void cable_reset(cable_t *cable);
/* From now on nothing gets through, and nobody is told. */
void cable_stall(cable_t *cable);
/* The same, but only towards its first end. */
void cable_stall_one_way(cable_t *cable);
