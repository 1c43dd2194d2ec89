/* The messages that the head, the daemons, their PMIx servers and their clients exchange.
 * message_table.h lists the types, and dispatcher.h takes a message to its handlers. */
#pragma once

#include "orte/job/submission.h"
#include "orte/proto/failure.h"
#include "orte/proto/fleet.h"
#include "orte/proto/message_type.h"
#include "orte/proto/roll_call.h"
#include "orte/proto/route.h"

#define ROW DECLARE_MESSAGE
#define FIXED_ROW DECLARE_MESSAGE
#include "orte/proto/message_table.h"
#undef ROW
#undef FIXED_ROW

/* A new daemon's number, the secret, and where its parent listens. */
typedef struct {
    const char *version;
    secret_t secret;
    strv_t endpoints;
    double dial_seconds;
    uint32_t first;
    /* An agent that gives many daemons one stdin gets a bootstrap message for each parent. A daemon
     * takes the one whose `nodes` have the value of this variable. */
    const char *node_variable;
    strv_t nodes;
    /* Of the launch whose daemon `first` is running already, and needs a new link; or empty. */
    token_t running;
    public_key_t parent_key; /* for a link over the agent's stdin and stdout */
} bootstrap_t;

/* A login script shares the daemon's stdin, and may read some lines of it. So many precede the
 * secret, so that the script neither waits for a line nor gets the secret. */
enum { BOOTSTRAP_EMPTY_LINES = 32 };

/* An ancestor's answer to a daemon that reconnects. */
typedef enum {
    REJOIN_GRANTED,
    REJOIN_DEFERRED, /* a daemon between them has not been given up */
    REJOIN_EXPELLED, /* the reconnecting daemon has itself been given up */
    REJOIN_OVER,     /* all daemons are exiting */
    REJOIN_REPLIES
} rejoin_reply_t;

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
    PROGRESS_HANDLES_TERM, /* a rank is handling SIGTERM, and is being given longer */
    PROGRESS_KINDS
} progress_t;

/* Seconds since the job's launch reached the daemon; 0 for what never happened. */
typedef enum { TIME_STARTED, TIME_JOINED, TIME_WIRED, TIME_ENDED, JOB_TIMES } job_time_t;

typedef struct {
    double at[JOB_TIMES];
    uint64_t collectives, messages, bytes; /* collectives taken part in; messages and bytes sent */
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
    bool waits;      /* a lookup waits for all of its keys */
    double seconds;  /* the longest wait, or 0 for no limit */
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
        EVENT_JOINED_BY_PMI1,  /* or by PMI-2 */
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
    uint32_t server;        /* the server's number, where a host has several */
    uint32_t other_servers; /* on this host, that will bring the same fence */
    span_t contribution;    /* of all the ranks that this server has */
    double seconds;         /* after which it times out, or 0 */
} fence_request_t;

/* What `rollcall` asks about the jobs. The answer is a report, as text. */
typedef struct {
    bool as_json;
    enum {
        INQUIRY_RANKS,
        INQUIRY_JOBS,     /* at once: no daemon is asked */
        INQUIRY_FEATURES, /* each job's title, and what the features below add to it */
        INQUIRY_SLOTS,
        INQUIRIES
    } kind;
    uint32_t session; /* 0 for all */
    bool lists_all;   /* lists every rank, however many there are */
    features_t features;
} inquiry_t;

/* A PMIx event. */
typedef struct {
    int code;
    proc_t source;
    enum { RANGE_LISTED, RANGE_SESSION, RANGE_GLOBAL, RANGES } range;
    proc_t *targets;
    size_t target_count;
    span_t infos;  /* as libpmix packs them */
    bool is_death; /* the runtime reports that `source` has died; no code and no infos */
} notification_t;

/* A message that is being sent borrows all that it points to. One that was decoded is valid until
 * it is released; its receiver may take an owned part, and leave zeroes. */
/* What a daemon says of itself when it is up. Each text is empty if it is not known. */
typedef struct {
    const char *switch_name;
    const char *address, *parent_address; /* the two ends of its control link */
} arrival_t;

struct message {
    message_type_t type;
    uint32_t job;     /* that the message is about, or 0 */
    uint32_t request; /* pairs a reply or an answer with what was asked */
    uint32_t source, destination;
    uint64_t sequence; /* the overlay's */
    void *payload;     /* the body of a feature's message, if no member below suits it */
    union {
        bootstrap_t bootstrap;
        handshake_step_t handshake;
        welcome_t welcome;
        arrival_t arrival;
        rejoin_reply_t rejoin_reply;
        const char *text;
        span_t data;
        struct {
            uint64_t offset;
            const char *loss; /* why the input cannot be replayed from here on, or empty */
            span_t data;      /* none at the end */
        } input;
        bool wants_more;
        inquiry_t inquiry;
        struct {
            uint32_t session;
            int signal;
        } kill;
        int signal;
        uint32_t rank, bytes, lost;
        struct {
            uint32_t daemon;
            const char *name;
        } joined;
        uint64_t acknowledged;
        struct {
            const char *version;
            submission_t *submission;
        } submit;
        struct {
            int status;
            span_t output;
        } finished;
        struct {
            const char *name;
            double seconds;
            span_t payload;
        } question;
        struct {
            job_t *job;
            local_facts_t facts; /* this and is_served are for a PMIx server */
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
        } ranks, switches;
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
            job_spec_t spec;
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
};

/* Bodies for the features' tables. */
void code_text_body(codec_t *codec, message_t *message);
void code_data_body(codec_t *codec, message_t *message);
void code_finished(codec_t *codec, message_t *message);
/* For a function that describes the body in `payload`. When decoding, this allocates the body. */
void *message_payload(const codec_t *codec, message_t *message, size_t size);

static inline bool message_is_from_head(message_type_t type)
{
    return type->delivery == TO_DAEMONS || type->delivery == TO_LOCAL_JOB;
}

static inline bool message_is_for_head(message_type_t type)
{
    return type->delivery == TO_HEAD || type->delivery == TO_SESSION;
}

/* On the wire */

/* A frame is a 16-byte header (body size, version, type, source, destination) and a body. */
enum { PROTOCOL_VERSION = 1, FRAME_HEADER_BYTES = 16 };

/* An encoded message. Its last field stays in its own buffer, if it has one and is long. */
typedef struct {
    bytes_t *head;
    span_t tail;
} frame_t;

frame_t message_encode(const message_t *message);
/* `hosts` is the size of the fleet, where that matters. Release the message, also if this fails. */
bool message_decode(span_t head, span_t tail, uint32_t hosts, message_t *message);
void message_release(message_t *message);
/* Checks a request of a rank or its reply. A message that is too large would end a link that other
 * jobs share. */
bool message_check_size(const message_t *message, problem_t *problem);
bool payload_check_size(uint64_t size, problem_t *problem);

frame_t frame_ref(frame_t frame);
void frame_unref(frame_t frame);
size_t frame_size(frame_t frame);
/* Decodes only the fields that come before the union. */
bool frame_peek(frame_t frame, message_t *message);
/* False if the header is not ours, or announces a body over `limit`. */
bool frame_check_header(const uint8_t *header, size_t limit, size_t *frame_size);
/* Reads one frame from a blocking descriptor, and not a byte more. NULL at the end or on error. */
bytes_t *frame_read(int fd);
