/* plm: how daemons start. A component only works out the commands; the launcher runs them. */
#pragma once

#include "orte/net/link.h"
#include "orte/proto/fleet.h"

typedef struct launcher launcher_t;

typedef enum { NEWS_NONE, NEWS_DAEMON_GONE, NEWS_DAEMON_KILLED } agent_news_t;

/* Who runs the agents. Only the launcher goes by this; the rest of the runtime asks `daemons`. */
typedef enum {
    PLM_TREE,     /* each daemon, for its own children */
    PLM_CENTRAL,  /* the head, for all daemons at once; it passes on where their parents are */
    PLM_EXTERNAL, /* somebody else, and the daemons dial the head */
} plm_style_t;

typedef struct {
    plm_style_t style;
    daemon_traits_t daemons;
    /* The program that it runs, if it should be passed over without that. Caller frees. PLM_CENTRAL
     * needs this. */
    char *(*find_agent)(void);
    /* Calls launcher_run or launcher_fail, now or later. PLM_TREE: for one daemon, at each attempt
     * to start or to reconnect it. PLM_CENTRAL: once, at the head, with DAEMON_ALL. */
    void (*start)(launcher_t *launcher, const fleet_t *fleet, const strv_t *env, uint32_t daemon);
    /* The ras component whose allocation it needs, or NULL. */
    const char *ras;
    /* For PLM_TREE. The first: the agent can be run only on the launch host. The second: it passes
     * no stdin on, so each daemon reads its bootstrap message from a file. */
    bool is_flat, lacks_stdin;
    /* Whether a daemon that reports this host name is where it was sent. May be NULL. */
    bool (*check_host)(const char *wanted, const char *reported, problem_t *problem);

    /* The rest is for PLM_CENTRAL. */
    const char *node_variable; /* in which a daemon finds its name in the fleet */
    /* Whether its agents get this variable of `env`, and so bring it to every daemon. */
    bool (*passes_on)(const strv_t *env, const char *entry);

    /* What a line from an agent says of daemons. It adds their nodes' names. */
    agent_news_t (*read_news)(const char *line, strv_t *nodes);
} plm_module_t;

/* The program in `folder`, which it takes, if it is there; or else its bare name. Caller frees. */
char *launcher_find_agent(const char *name, char *folder);

/* What an agent is to run on a daemon's host, added to `argv`: as words, or as one for a shell. */
void launcher_add_daemon_words(const launcher_t *launcher, uint32_t daemon, strv_t *argv);
void launcher_add_daemon_command(const launcher_t *launcher, uint32_t daemon, strv_t *argv);

/* Runs an agent for one child; or for any number of daemons, if PLM_CENTRAL. */
void launcher_run(launcher_t *launcher, uint32_t daemon, const strv_t *argv);
void launcher_run_central(launcher_t *launcher, const uint32_t *daemons, size_t count,
                          const strv_t *argv);
/* No daemon can be started. */
void launcher_fail(launcher_t *launcher, const problem_t *problem);
