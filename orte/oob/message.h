/* The control protocol: every frame that the head, the daemons and their clients exchange.
 *
 * A frame is a 16-byte header (body size, version, type, source, destination) and a body. The
 * comments give each body's fields in order; "job" is a job's number.
 */
#pragma once

#include "opal/util/wire.h"

enum { PROTOCOL_VERSION = 1, FRAME_HEADER_BYTES = 16 };

/* Daemons are numbered from 0, the head. */
#define DAEMON_HEAD 0U
#define DAEMON_ALL UINT32_MAX
#define DAEMON_UNKNOWN (UINT32_MAX - 1)

typedef enum {
    /* Between neighbours in the tree */
    MSG_INVITATION, /* see invitation.h; arrives on a new daemon's stdin */
    MSG_HELLO,      /* version, daemon, nonce */
    MSG_CHALLENGE,  /* version, nonce, the parent's proof */
    MSG_PROOF,      /* the child's proof, host name */
    MSG_WELCOME,    /* daemon, fleet */
    MSG_HEARTBEAT,
    MSG_SURVEY_REPORT, /* survey_report_t; covers the sender's subtree */

    /* From the head to daemons */
    MSG_SURVEY,    /* detail, does the head count?, GPU variables for all; for the launch host */
    MSG_LAUNCH,    /* the job_t */
    MSG_SIGNAL,    /* job, signal */
    MSG_END,       /* job, ending_t */
    MSG_FORGET,    /* job */
    MSG_CREDIT,    /* job, bytes of output */
    MSG_INPUT,     /* job, bytes; none at the end of input */
    MSG_ROLL_CALL, /* ticket, job whose stacks are wanted */
    MSG_REPLY,     /* ticket, reply_t, data */
    MSG_GONE,      /* the daemon at the top of a lost subtree */
    MSG_EXIT,      /* status, ending_t */

    /* From daemons to the head */
    MSG_UP,
    MSG_LOST,        /* daemon, DAEMON_UNKNOWN, or DAEMON_ALL for the launch; status, why */
    MSG_SURVEYED,    /* survey_report_t for all hosts */
    MSG_NOTICE,      /* text */
    MSG_OUTPUT,      /* job, rank, stream, bytes */
    MSG_INPUT_TAKEN, /* job, is more wanted? */
    MSG_PROGRESS,    /* job, progress_t */
    MSG_RANK_ENDED,  /* job, rank */
    MSG_SIGNALLED,   /* a signal that the scheduler has sent */
    MSG_KILLED,      /* job, ranks that outlasted their grace time */
    MSG_FAILURE,     /* job, failure_t, status, why */
    MSG_DONE,        /* job, job_times_t */
    MSG_ROLL_ANSWER, /* ticket, roll_answer_t */
    MSG_SPAWN,       /* ticket, proc, request_t */
    MSG_PUBLISH,     /* ticket, proc, until first read?, count, (key, value)... */
    MSG_LOOKUP,      /* ticket, proc, wait?, timeout, keys */
    MSG_UNPUBLISH,   /* ticket, proc, keys; none for all */
    MSG_STATUS,      /* as JSON?, ticket; also from a client, without the ticket */

    /* Between any two daemons */
    MSG_ADDRESS, /* the data plane's address, or nothing if there is none */
    MSG_RELAY,   /* a data plane message */

    /* Between a client and the head; it also gets MSG_NOTICE, and sends MSG_INPUT and MSG_SIGNAL */
    MSG_SUBMIT,    /* version, submission_t */
    MSG_INTERRUPT, /* signal */
    MSG_AWAIT,     /* until the daemons are ready */
    MSG_STOP,
    MSG_WANT_INPUT,
    MSG_FINISHED, /* status, text for stdout */

    /* From a daemon to an annex; it also sends MSG_FORGET */
    MSG_ANNEX_OPEN,   /* version, the daemon's number, fleet, folder */
    MSG_ANNEX_JOB,    /* local_facts_t, job_t */
    MSG_ANNEX_EXPECT, /* job */

    /* From an annex to its daemon; it also sends MSG_NOTICE */
    MSG_ANNEX_NEWS,  /* annex_news_t, proc, number, text */
    MSG_ANNEX_FENCE, /* ticket, purpose, count, procs, bytes */
    MSG_ANNEX_ASK,   /* ticket, message type, proc, the rest of that message */
    MSG_ANNEX_FETCH, /* ticket, proc; this and MSG_REPLY go both ways */

    MESSAGE_TYPES
} message_type_t;

typedef enum {
    PROGRESS_STARTED,
    PROGRESS_JOINED_BY_PMIX,
    PROGRESS_JOINED_BY_PMI1,
    PROGRESS_LEFT,
    PROGRESS_KINDS
} progress_t;

typedef enum {
    FAILURE_START, /* a rank could not be started */
    FAILURE_ABORT,
    FAILURE_CRASH, /* a rank died of a signal that we did not send */
    FAILURE_EXIT,  /* a rank exited badly, or died of a signal that was meant for it */
    FAILURE_OTHER,
    FAILURE_TOLERATED, /* it sets the status, but the job goes on */
    FAILURE_KINDS
} failure_t;

typedef enum {
    REPLY_OK,
    REPLY_FAILED,
    REPLY_NOT_FOUND,
    REPLY_DUPLICATE,
    REPLY_TIMED_OUT,
    REPLY_KINDS
} reply_t;

/* A received frame, borrowed for the length of a callback. */
typedef struct {
    message_type_t type;
    uint32_t source, destination;
    bytes_t *frame;
    unpacker_t body;
} message_t;

/* Pack the body into the result, then pass it to one of the functions that send. */
packer_t message_begin(message_type_t type);
packer_t message_for_job(message_type_t type, uint32_t job);
bytes_t *message_finish(packer_t *message, uint32_t source, uint32_t destination);

/* False if the header is not ours, or announces a body over `limit`. */
bool frame_check_header(const uint8_t *header, size_t limit, size_t *frame_size);
message_t message_open(bytes_t *frame);

/* Reads one frame from a blocking descriptor, and not a byte more. NULL at the end or on error. */
bytes_t *frame_read(int fd);
