/* The whole runtime in one process: the real head and daemons, on simulated hosts, links and time,
 * with stand-ins for ranks and for mpirun. A run depends on its options alone.
 *
 * host.c, agents.c, network.c, transport.c and ranks.c take the place of orte/platform/, the launch
 * agents, TCP, UCX and the PMI servers when the program is linked. This header has all their state,
 * for tests to look at.
 */
#pragma once

#include "orte/daemon/daemon.h"
#include "orte/head/head.h"
#include "orte/mca/plm/base/agent.h"
#include "orte/net/listener.h"
#include "test/simulation/cable.h"

enum { SCHEDULER_PID = 1, SCHEDULER_GRACE = 20, FIRST_PID = 1000, TCP_RETRY_SECONDS = 1 };
enum { FLOOD_LINE_BYTES = 64 << 10 };

typedef struct {
    uint64_t seed;
    uint32_t hosts;    /* n1 and so on, with 4 slots each */
    uint32_t switches; /* that the hosts take turns to be under; 0 if that is not known */
    uint32_t radix;    /* 0 for a flat tree */
    bool head_has_ranks, standing, under_scheduler, only_relays;
    bool irregular_names;  /* which no range can stand for */
    bool has_firewall;     /* which drops all but ssh, so links run over the agents */
    bool names_port;       /* so that it is closed after the launch */
    const char *algorithm; /* NULL for direct */
    uint32_t park_limit;   /* in MB; 0 for the default */
    double slowest;        /* 0 for a hundredth of a second */
} world_options_t;

typedef struct world world_t;
typedef struct packet packet_t;

typedef struct {
    cable_t *cable;
    uint32_t ancestor;
} connection_record_t;

struct platform {
    world_t *world;
    uint32_t self;
    enum { HOST_IDLE, HOST_BOOTING, HOST_RUNNING, HOST_FINISHED, HOST_KILLED } state;
    bool refuses_daemon;
    bool is_struck;       /* by a fault for which the head may declare it lost */
    bool was_lost;        /* so the head has declared, by the time of its exit */
    bool has_failed_rank; /* by its script, so the head may take the host for sick */
    bool failure_is_news; /* to the scheduler's agent */
    agent_t *agent;       /* the ssh that started the daemon, while that runs */
    watch_t *booter;      /* until the daemon has a link */
    link_t *first_link;   /* from then until its welcome */
    listener_t *listener;
    process_clock_t clock;
    fleet_t *fleet, own_fleet;
    daemon_t *daemon;                 /* NULL at the head */
    connection_record_t *connections; /* that it has made to its ancestors */
    size_t connection_count;
    double cut_off_until;
    overlay_t *overlay;
    const platform_handlers_t *handlers;
    void *context;
    launcher_t *launcher;
    pmi_t *pmi;
    watch_t *exit;
    uint64_t sent; /* bytes, to its children and on the data plane */
    uint32_t known_jobs, live_processes;
    const transport_host_t *transport;
    watch_t *opener;
    unsigned routes_asked, routes_opened;
    double transport_down_until;
    packet_t *packets; /* on their way here */
};

typedef struct {
    const platform_t *host;
    bool has_joined, has_finished, has_failed; /* by its script */
} rank_record_t;

/* What a test asks of one mpirun, and what came of it. */
typedef struct mpirun {
    world_t *world;
    link_t *link;

    unsigned input_chunks; /* that are left to send */
    double write_seconds;  /* that its reader takes for each piece of output */
    int status;            /* -1 until it has one */
    strv_t notices;
    char *report; /* for MSG_STATUS */
    size_t lines_printed, lines_read;
    size_t most_held;        /* bytes of output that the head has had waiting for the reader */
    uint32_t restarts_seen;  /* by its ranks; the fields below are of the last attempt */
    rank_record_t *ranks;    /* NULL until a host has started the job */
    uint32_t ranks_finished; /* that came to the end of their script */
    uint64_t rank_faults;    /* bit N: a rank has failed by itself, with a status of N modulo 64 */
    char first_fault[64];    /* "rank 2 on n3" */
    struct mpirun *prev, *next;
} mpirun_t;

struct world {
    world_options_t options;
    timeline_t timeline;
    process_clock_t outside; /* for mpirun and the scheduler */
    grpcomm_choice_t choice;
    head_plan_t plan;
    fleet_t fleet;
    platform_t *hosts; /* by daemon */
    head_t *head;
    agent_t *agents;
    bool is_admitting;
    bool may_stop; /* a fault has given the whole fleet cause to */
    mpirun_t *clients;
    uint32_t client_count;
    allocation_state_t allocation;
    char *violation; /* the first thing that must never happen, or NULL */
};

/* Reads the built components, once for the process. */
void world_load_components(void);
world_t *world_create(const world_options_t *options);
/* The same without a head, for a test that plays the parent of daemon 1 itself. */
world_t *world_create_headless(const world_options_t *options);
/* Returns the violation, which the caller frees. */
char *world_destroy(world_t *world);
void world_violate(world_t *world, const char *format, ...) PRINTF_LIKE(2);

/* Faults */
void world_kill_daemon(world_t *world, uint32_t daemon);
/* Does so to the links that it has to its ancestors. */
void world_break_uplink(world_t *world, uint32_t daemon, void (*how)(cable_t *cable));
/* Its links stall for good, and no new one can be made for so long. */
void world_cut_off(world_t *world, uint32_t daemon, double seconds);
void world_signal_daemon(world_t *world, uint32_t daemon, int number, pid_t sender);
/* As the scheduler does: SIGTERM to every daemon that it started. */
void world_cancel(world_t *world);

/* A job on `hosts`, such as "n1:2,n3:1", or with NULL on all slots. `script` is as in ranks.c, and
 * `options` may be NULL, or have one segment with a count. Each returns a client that belongs to
 * the world. */
mpirun_t *mpirun_start(world_t *world, const char *hosts, const char *script,
                       const submission_t *options);
mpirun_t *mpirun_ask(world_t *world, const message_t *request);
void mpirun_signal(mpirun_t *mpirun, message_type_t type, int number);
void mpirun_kill(mpirun_t *mpirun);
bool mpirun_has_said(const mpirun_t *mpirun, const char *words);

/* Between the stand-ins */
extern const plm_module_t simulated_srun;
platform_t *host_of_loop(const loop_t *loop);
/* A rollcalld has read its bootstrap message. `agent` is NULL in a scheduler's step. */
void host_boot(platform_t *host, agent_t *agent);
void host_start(platform_t *host, link_t *parent);
void host_end(platform_t *host, unsigned state);
bool host_has_ended(const platform_t *host);
/* The first link is the ancestor's. The cable belongs to the host. */
cable_t *host_connect(platform_t *host, platform_t *ancestor, link_t *links[2], bool is_dialled);
bool host_is_cut_off(const platform_t *host);
/* Applies `how` to the host's links to its ancestors and to its descendants. */
void host_break_links(const platform_t *host, void (*how)(cable_t *cable));
bool network_reaches(const platform_t *from, const platform_t *to);
/* Both return the daemon's end of a new link. The first may fail, with NULL. */
link_t *network_dial(platform_t *from, platform_t *to);
link_t *agent_offer_link(agent_t *agent);
void agents_note_exit(const platform_t *host);
void pmi_destroy(pmi_t *pmi);
void transport_drop_packets(platform_t *host);
void mpirun_destroy(mpirun_t *mpirun);
/* Whose job it is. */
mpirun_t *mpirun_of(const world_t *world, const job_t *job);
