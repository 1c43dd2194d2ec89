/* The timeouts of reconnection, and how they depend on each other.
 *
 * T is errmgr_heartbeat_timeout. Every daemon ticks TICKS_PER_TIMEOUT (20) times in T, sends a
 * heartbeat on each link at each tick, and counts the ticks since it last heard each neighbour.
 * With the default T of 30 s, a silence leads to this:
 *
 *   ticks  seconds
 *     4       6     The link is stalled. The child dials, and the parent prompts it at each tick.
 *                   A link that is reset gets here at once.
 *    16      24     The longest outage that the manual promises to survive.
 *    20      30     The parent reports the child as lost. A child of the head gives up too.
 *    30      45     Any other child gives up, and releases its own children.
 *    40      60     The grandparent, which adopted the child at 20, would report it as lost.
 *
 * A change must keep these true:
 *
 * - Of the 4 ticks between 16 and 20, the last heartbeat before the outage and the rounding of the
 *   count take up to two. The rest must hold a dial that began in the outage, the pause after it,
 *   and a new dial or login. So a dial and a pause are at most half a tick each.
 * - ORPHAN_TICKS is above 20: a grandparent admits a child only after the parent between them has
 *   been declared lost, which takes T. And it is well below 40, so that the child's own children
 *   are released in time to be adopted. Each ancestor that answers "not yet" starts this count
 *   again, as the ancestor may be waiting for several lost daemons in turn. No such answer can
 *   come where only ssh gets through, so a stalled link over ssh gets ORPHAN_TICKS for each
 *   ancestor below the head.
 * - GRACE_SECONDS is above the first few pauses, so that a child whose link was reset dials before
 *   its parent spends a login on it.
 * - Closed ports at all ancestors mean that the head is dead, but only after the time that a live
 *   ancestor needs to make contact. That is GRACE_SECONDS plus a login for a grandparent, and for
 *   the head as parent the time to reopen its port.
 */
#pragma once

#include "orte/net/link.h"

/* T, for a neighbour without a link, if heartbeats are switched off. */
#define DEFAULT_TIMEOUT_SECONDS 30.0

enum {
    STALLED_TICKS = TICKS_PER_TIMEOUT / 5,
    ORPHAN_TICKS = TICKS_PER_TIMEOUT * 3 / 2,
    /* A parent that does not hear its child says so at each tick. The child searches for this long
     * after each such message, so that one late message does not end the search. */
    UNHEARD_TICKS = 2,
    /* How many rounds of dialling a new link may wait for the ancestor's answer. */
    ROUNDS_FOR_REPLY = 16,
};

/* The pause between rounds of dialling doubles from the first value up to the time for a dial,
 * which is half a tick, within the other two. Each round dials afresh, because TCP's own retries
 * soon become too rare. */
#define FIRST_PAUSE_SECONDS 0.01
#define LEAST_DIAL_SECONDS 0.1
#define MOST_DIAL_SECONDS 0.75

/* A parent's wait after a link has ended: for a live child to dial, or for the agent to say why the
 * child has died. */
#define GRACE_SECONDS 0.25
#define REOPENING_SECONDS 0.5
#define LOGIN_SECONDS 3.0
