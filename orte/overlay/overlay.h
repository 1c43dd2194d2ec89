/* One daemon's place in the tree over the fleet: it routes and broadcasts messages.
 *
 * What the head sends is applied once and in order on every live daemon, and what a daemon sends
 * the head likewise, whatever links come and go:
 *
 * Down: the head numbers all its messages in one sequence. Each daemon keeps those that it has
 * passed on until the subtrees that they are for have acknowledged them, and replays them to a
 * child that attaches. The child skips those that it has had.
 *
 * Up: each daemon numbers its own, and keeps them until the head has acknowledged them. When it or
 * an ancestor attaches to a parent, it sends them again. The head takes only the next in turn.
 *
 * Other messages keep their order, but are lost with a link. Once a daemon has attached again, all
 * get MSG_REROUTED, and must repeat those that still matter.
 */
#pragma once

#include "orte/overlay/membership.h"
#include "orte/overlay/neighbours.h"
#include "orte/proto/dispatcher.h"

typedef struct overlay overlay_t;

typedef struct {
    /* As in neighbour_handlers_t. */
    void (*closed)(void *context, uint32_t neighbour, link_ending_t ending, const char *why);
    void (*missed)(void *context, uint32_t neighbour);
    void (*back)(void *context, uint32_t neighbour);
} overlay_handlers_t;

/* Borrows the fleet. */
overlay_t *overlay_create(loop_t *loop, const fleet_t *fleet, uint32_t self,
                          const overlay_handlers_t *handlers, void *context);
void overlay_destroy(overlay_t *overlay);
/* Registers a module for the messages that reach this daemon, or at daemon 0 the head. A message
 * that no module takes counts as damaged. */
void overlay_listen(overlay_t *overlay, const handler_t *handlers, void *context);

/* The handlers for one job's messages, or NULL if the job has gone. */
typedef const dispatcher_t *job_dispatcher_fn(void *context, uint32_t job);
/* For TO_SESSION or TO_LOCAL_JOB. */
void overlay_route_by_job(overlay_t *overlay, delivery_t delivery, job_dispatcher_fn *find,
                          void *context);

loop_t *overlay_loop(const overlay_t *overlay);
const fleet_t *overlay_fleet(const overlay_t *overlay);
uint32_t overlay_self(const overlay_t *overlay);
const membership_t *overlay_membership(const overlay_t *overlay);
neighbours_t *overlay_neighbours(const overlay_t *overlay);
/* DAEMON_UNKNOWN at the head. */
uint32_t overlay_parent(const overlay_t *overlay);

/* Both functions take ownership of the link. */
void overlay_attach_parent(overlay_t *overlay, uint32_t parent, link_t *link);
void overlay_attach_child(overlay_t *overlay, uint32_t child, link_t *link);
/* Counts the fleet's vacancies as lost. Call it again if they grow, before any is filled. */
void overlay_note_vacancies(overlay_t *overlay);
/* At the head: takes a latecomer's link, and tells all daemons with MSG_JOINED. That is the first
 * message that the latecomer gets, so it knows nothing of the jobs that are running. */
void overlay_admit(overlay_t *overlay, uint32_t daemon, link_t *link);

/* DAEMON_ALL means this daemon and all below it. A message to oneself arrives later, from the loop.
 */
void overlay_send(overlay_t *overlay, uint32_t destination, const message_t *message);
void overlay_tell_head(overlay_t *overlay, const message_t *message);
/* Where the reply to a daemon's request goes. */
typedef struct {
    uint32_t daemon, request;
} requester_t;
static inline requester_t requester_of(const message_t *message)
{
    return (requester_t){message->source, message->request};
}

void overlay_reply(overlay_t *overlay, requester_t requester, const reply_t *reply);
void overlay_report_failure(overlay_t *overlay, failure_t failure);
/* Tells the head that something on this host has failed the job; with 0, the launch. */
void overlay_report_problem(overlay_t *overlay, uint32_t job, const problem_t *problem);

/* At the head: counts `daemon` as lost, and tells the other daemons with MSG_LOST. */
void overlay_expel(overlay_t *overlay, uint32_t daemon);

/* NULL at the head, and while the link is down. */
static inline link_t *overlay_parent_link(const overlay_t *overlay)
{
    return neighbours_link(overlay_neighbours(overlay), overlay_parent(overlay));
}
