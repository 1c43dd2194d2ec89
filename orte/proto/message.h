/* Every message that the head, the daemons, their PMIx servers and their clients exchange.
 *
 * A frame is a 16-byte header (body size, version, type, source, destination) and a body. Each
 * type's comment names its member of message_t's union; message.c has its one description on the
 * wire.
 */
#pragma once

#include "orte/job/submission.h"
#include "orte/proto/answer.h"
#include "orte/proto/failure.h"
#include "orte/proto/route.h"

enum { PROTOCOL_VERSION = 1, FRAME_HEADER_BYTES = 16 };

typedef enum {
    /* These keep their numbers and first fields in every release, so that two releases can tell
     * their user that they differ, and standing daemons can be listed and stopped after an upgrade.
     */
    MSG_INVITATION = 0, /* invitation; arrives on a new daemon's stdin */
    MSG_HELLO = 1,      /* handshake */
    MSG_CHALLENGE = 2,  /* handshake */
    MSG_PROOF = 3,      /* handshake */
    MSG_WELCOME = 4,    /* welcome */
    MSG_HEARTBEAT = 5,
    MSG_NOTICE = 21,   /* text, for a client to print */
    MSG_STATUS = 33,   /* inquiry */
    MSG_SUBMIT = 36,   /* submit */
    MSG_AWAIT = 38,    /* until the daemons are ready */
    MSG_STOP = 39,     /* the standing daemons */
    MSG_FINISHED = 41, /* finished */

    /* Between mpirun and the head */
    MSG_INTERRUPT = 48, /* signal */
    MSG_PASS_SIGNAL,    /* signal */
    MSG_WANT_STDIN,     /* input: only its offset */
    MSG_STDIN,          /* input */
    MSG_PROCESS_TABLE,  /* process_table */
    MSG_RECORD,         /* text */
    MSG_DIAGNOSE,       /* from `rollcall doctor`, which has started this head for it */
    MSG_KILL,           /* kill; from `rollcall` */
    MSG_BENCH,          /* from `rollcall bench`, which has started this head for it */
    MSG_BENCH_READY,    /* daemons: how many will take part */
    MSG_TRIAL,          /* trial */
    MSG_TRIED,          /* tried */

    /* From the head to daemons: applied once, and in order */
    MSG_ASK,      /* question */
    MSG_SWITCHES, /* switches: a number for each daemon's; before the first launch */
    MSG_LAUNCH,   /* launch */
    MSG_SIGNAL,   /* signal */
    MSG_END,      /* ending */
    MSG_FORGET,
    MSG_CREDIT, /* bytes of output */
    MSG_INPUT,  /* data; none at the end */
    MSG_REPLY,  /* reply; also from a peer or a server */
    MSG_EVENT,  /* notification, with its targets listed; also to a server */
    MSG_CANCEL, /* collective, which has timed out somewhere */
    MSG_ATTACH, /* attach; like the next, also from `rollcall`, whose client is the `request` */
    MSG_KEYS,   /* data for its debugger; none at the end */
    MSG_HANG_UP,
    MSG_FILE,     /* file: a piece of one that is preloaded */
    MSG_DEATHS,   /* ranks, that their job is to outlive */
    MSG_REROUTED, /* a link is back, and what is not numbered may have been lost with it */
    MSG_LOST,     /* lost */

    /* From daemons to the head: likewise */
    MSG_UP, /* text: the name of its switch, if it knows */
    MSG_RECONNECTED,
    MSG_INVITE,       /* data: an invitation for the head to pass on */
    MSG_LOG,          /* text */
    MSG_WARNING,      /* text, for the job's user */
    MSG_FAILURE,      /* failure */
    MSG_SIGNALLED,    /* signal, which the scheduler has sent */
    MSG_OUTPUT,       /* output */
    MSG_INPUT_TAKEN,  /* wants_more */
    MSG_PROGRESS,     /* progress */
    MSG_RANK_ENDED,   /* rank */
    MSG_OUTPUT_ENDED, /* rank, of a job that outlives ranks: all of its output has been sent */
    MSG_KILLED,       /* ranks, that outlasted their grace time */
    MSG_PIDS,         /* pids, of its ranks in order */
    MSG_ACCOUNTS,     /* accounts */
    MSG_SCREEN,       /* data from a debugger; also on to `rollcall` */
    MSG_DETACHED,     /* finished: its status, and why if it was ended */
    MSG_DONE,         /* times */
    MSG_SPAWN,        /* spawn */
    MSG_PUBLISH,      /* names */
    MSG_LOOKUP,       /* names */
    MSG_UNPUBLISH,    /* names; none for all of the rank's */
    MSG_NOTIFY,       /* notification */
    MSG_TIMED_OUT,    /* collective */
    MSG_PROCESSES,    /* of the job; the reply's data is an answer_t */
    MSG_REPORT,       /* inquiry, from `rollcall` on that host */

    /* The overlay's own, and between any two daemons */
    MSG_ANSWER,     /* answer, for the sender's subtree */
    MSG_ADMISSION,  /* admission: the first on a link that is made again, or the last on any */
    MSG_UNHEARD,    /* to a child: its link has stalled on the way up */
    MSG_ACK,        /* acknowledged */
    MSG_RESEND,     /* the way to the head has changed */
    MSG_EXIT,       /* exit, for the sender's subtree */
    MSG_LINK_OFFER, /* offer, of the data plane's */
    MSG_RELAY,      /* relay: a data plane message */

    /* On the data plane */
    MSG_STEP,  /* step */
    MSG_FETCH, /* rank: what it has committed; also from and to a server */

    /* Between a daemon and its PMI servers, which also make the requests above */
    MSG_SERVER_OPEN,   /* welcome */
    MSG_SERVER_JOB,    /* launch */
    MSG_SERVER_EXPECT, /* clients of the job */
    MSG_SERVER_STORE,  /* for the job; the reply's data is its ranks' variables, as a list */
    MSG_RANK_EVENT,    /* event */
    MSG_FENCE,         /* fence */

    MESSAGE_TYPES
} message_type_t;

/* A new daemon's number, the secret, and where its parent listens. */
typedef struct {
    const char *version;
    secret_t secret;
    strv_t endpoints;
    double dial_seconds;
    uint32_t first;
    /* An agent that gives many daemons one stdin gets an invitation for each parent. A daemon takes
     * the one whose `nodes` have the value of this variable. */
    const char *node_variable;
    strv_t nodes;
    /* Of the launch whose daemon `first` is running already, and needs a new link; or empty. */
    token_t running;
    public_key_t parent_key; /* for a link over the agent's stdin and stdout */
} invitation_t;

/* An ancestor's answer to a daemon that reconnects. */
typedef enum {
    ADMISSION_GRANTED,
    ADMISSION_DEFERRED, /* a daemon between them has not been given up */
    ADMISSION_EXPELLED, /* it has been itself */
    ADMISSION_OVER,     /* all daemons are exiting */
    ADMISSIONS
} admission_t;

typedef struct {
    const char *version;
    handshake_t nonces;
    proof_t proof;
    const char *host_name;
} handshake_step_t;

typedef struct {
    const char *version;
    uint32_t daemon;
    fleet_t fleet;
    span_t hosts;       /* as fleet_encode_hosts makes them */
    const char *folder; /* for a server's files */
} welcome_t;

typedef enum {
    PROGRESS_STARTED,
    PROGRESS_JOINED_BY_PMIX,
    PROGRESS_JOINED_BY_PMI1,
    PROGRESS_LEFT,
    PROGRESS_LACKS_ULFM,   /* a program's Open MPI, in a job that is to outlive ranks */
    PROGRESS_HANDLES_TERM, /* a rank does, and is being given longer */
    PROGRESS_KINDS
} progress_t;

/* Seconds since the job's launch reached the daemon; 0 for what never happened. */
typedef enum { TIME_STARTED, TIME_JOINED, TIME_WIRED, TIME_ENDED, JOB_TIMES } job_time_t;

typedef struct {
    double at[JOB_TIMES];
    uint64_t collectives, messages, bytes; /* that it took part in, and sent */
} job_times_t;

typedef struct {
    const char *key;
    span_t value;
    proc_t owner;
} name_t;

typedef struct {
    uint32_t rank; /* that asks */
    name_t *items;
    size_t count;
    bool until_read; /* what is published goes with the first lookup */
    bool waits;      /* a lookup, for all of its keys, */
    double seconds;  /* this long, or with 0 for ever */
} names_request_t;

typedef struct {
    enum {
        REPLY_OK,
        REPLY_FAILED,
        REPLY_NOT_FOUND,
        REPLY_DUPLICATE,
        REPLY_TIMED_OUT,
        REPLY_KINDS
    } status;
    uint32_t spawned, spawned_size; /* the new job */
    name_t *names;                  /* that were found */
    size_t name_count;
    span_t data;
} reply_t;

typedef struct {
    enum {
        EVENT_APPROACHING, /* some rank of the job is about to connect */
        EVENT_JOINED_BY_PMIX,
        EVENT_JOINED_BY_PMI1,
        EVENT_DEFERS_FINALIZE, /* its library tells us of MPI_Finalize only from an exit handler */
        EVENT_FINALIZED,
        EVENT_ABORTED,       /* with `code` */
        EVENT_SAYS,          /* `text`, to be shown as its own stderr */
        EVENT_WARNING,       /* `text`, for the job's user */
        EVENT_SERVER_FAILED, /* the job cannot go on: `code` is a status, and `text` says why */
        EVENT_KINDS
    } kind;
    uint32_t rank;
    int code;
    const char *text;
} rank_event_t;

/* The reply has every host's contribution, one after the other. */
typedef struct {
    const char *purpose; /* collectives with different purposes never meet */
    proc_t *procs;       /* in any order */
    size_t proc_count;
    uint32_t server;        /* which it is, where a host has several */
    uint32_t other_servers; /* on this host, that will bring the same fence */
    span_t contribution;    /* of all the ranks that this server has */
    double seconds;         /* after which it times out, or 0 */
} fence_request_t;

/* What `rollcall` asks. The answer is a text. */
typedef struct {
    bool as_json;
    enum {
        INQUIRY_RANKS,
        INQUIRY_JOBS, /* as JSON, and at once: no daemon is asked */
        INQUIRY_STACKS,
        INQUIRY_SLOTS,
        INQUIRIES
    } kind;
    uint32_t session; /* 0 for all */
    bool lists_all;   /* ranks, however many */
} inquiry_t;

typedef struct {
    uint32_t rank;
    const char *terminal; /* its type, or "" for none */
    uint32_t rows, columns;
    uint32_t session, job_number; /* for the head */
} attach_t;

/* A file's pieces come in order, and one file after another. A folder is one empty piece. */
typedef struct {
    uint32_t session;
    const char *name;
    uint32_t mode; /* as stat has it */
    uint64_t size, offset;
    span_t data;
    bool is_for_head; /* too, as it may run ranks */
} file_piece_t;

/* How a rank has ended, and what it has used. */
typedef struct {
    uint32_t rank;
    int wait_status;
    double cpu_seconds;
    uint64_t max_rss_kb;
} account_t;

typedef struct {
    const char *host, *program;
    uint32_t pid; /* 0 if it has ended */
} debugged_process_t;

/* A PMIx event. */
typedef struct {
    int code;
    proc_t source;
    enum { RANGE_LISTED, RANGE_SESSION, RANGE_GLOBAL, RANGES } range;
    proc_t *targets;
    size_t target_count;
    span_t infos;  /* as libpmix packs them */
    bool is_death; /* of its source, which the runtime tells of: it has no code and no infos */
} notification_t;

/* A message that is being sent borrows all that it points to. One that was decoded is valid until
 * it is released; its receiver may take an owned part, and leave zeroes. */
typedef struct {
    message_type_t type;
    uint32_t job;     /* that it is about, or 0 */
    uint32_t request; /* pairs a reply or an answer with what was asked */
    uint32_t source, destination;
    uint64_t sequence; /* the overlay's */
    union {
        invitation_t invitation;
        handshake_step_t handshake;
        welcome_t welcome;
        admission_t admission;
        const char *text;
        span_t data;
        struct {
            uint64_t offset;
            const char *loss; /* why it cannot be read again from here on, or empty */
            span_t data;      /* none at the end */
        } input;
        bool wants_more;
        inquiry_t inquiry;
        attach_t attach;
        struct {
            uint32_t session;
            int signal;
        } kill;
        struct {
            account_t *items;
            size_t count;
        } accounts;
        struct {
            debugged_process_t *items; /* by rank */
            size_t count;
        } process_table;
        int signal;
        uint32_t rank, bytes, lost, daemons;
        file_piece_t file;
        uint64_t acknowledged;
        struct {
            const char *version;
            submission_t *submission;
        } submit;
        struct {
            int status;
            span_t output;
        } finished;
        trial_t trial;
        struct {
            trial_result_t result;
            const char *failure; /* empty if there is none */
        } tried;
        question_t question;
        answer_t answer;
        struct {
            job_t *job;
            local_facts_t facts; /* these two are for a server */
            bool is_served;
        } launch;
        ending_t ending;
        struct {
            int status;
            ending_t ending;
        } exit;
        struct {
            uint32_t *items;
            size_t count;
        } ranks, switches, pids;
        failure_t failure;
        struct {
            uint32_t rank;
            stream_t stream;
            span_t data; /* none if the stream has ended in the middle of a line */
        } output;
        progress_t progress;
        job_times_t times;
        struct {
            uint32_t rank;
            request_t request;
        } spawn;
        names_request_t names;
        reply_t reply;
        link_offer_t offer;
        struct {
            span_t head, body;
        } relay;
        struct {
            grpcomm_envelope_t envelope;
            span_t blocks;
        } step;
        rank_event_t event;
        fence_request_t fence;
        notification_t notification;
        struct {
            grpcomm_group_t group;
            uint64_t sequence;
        } collective;
    };
} message_t;

/* An encoded message. Its last field stays in its own buffer, if it has one and is long. */
typedef struct {
    bytes_t *head;
    span_t tail;
} frame_t;

frame_t message_encode(const message_t *message);
/* `hosts` is the size of the fleet, where that matters. Release the message, also if this fails. */
bool message_decode(span_t head, span_t tail, uint32_t hosts, message_t *message);
void message_release(message_t *message);
/* For what a rank has asked for: one that is too large would end a link that other jobs share. */
bool message_check_size(const message_t *message, problem_t *problem);
bool payload_check_size(uint64_t size, problem_t *problem);

/* Whether the overlay numbers it, and keeps it until it is acknowledged. */
static inline bool message_is_from_head(message_type_t type)
{
    return type >= MSG_ASK && type <= MSG_LOST;
}

static inline bool message_is_for_head(message_type_t type)
{
    return type >= MSG_UP && type <= MSG_REPORT;
}

frame_t frame_ref(frame_t frame);
void frame_unref(frame_t frame);
size_t frame_size(frame_t frame);
/* Decodes only the fields that come before the union. */
bool frame_peek(frame_t frame, message_t *message);
/* False if the header is not ours, or announces a body over `limit`. */
bool frame_check_header(const uint8_t *header, size_t limit, size_t *frame_size);
/* Reads one frame from a blocking descriptor, and not a byte more. NULL at the end or on error. */
bytes_t *frame_read(int fd);
