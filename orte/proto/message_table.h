/* The table of messages. This file is included twice: to declare the types, and to define them.
 *
 * A row has a type's name, its delivery, and the function in bodies.c that describes its body on
 * the wire, or NULL if it has no body. That function shows which member of message_t's union the
 * type uses. A feature has the same kind of rows in its own folder. */

/* clang-format off */

/* These have fixed numbers and first fields, so that two releases can tell their user that they
 * differ, and standing daemons can be listed and stopped after an upgrade. */
FIXED_ROW(MSG_BOOTSTRAP,  0,  code_bootstrap) /* on a new daemon's stdin */
FIXED_ROW(MSG_HELLO,      1,  code_hello)
FIXED_ROW(MSG_CHALLENGE,  2,  code_challenge)
FIXED_ROW(MSG_PROOF,      3,  code_proof)
FIXED_ROW(MSG_WELCOME,    4,  code_welcome)
FIXED_ROW(MSG_HEARTBEAT,  5,  NULL)
FIXED_ROW(MSG_NOTICE,     21, code_text_body)  /* for a client to print */
FIXED_ROW(MSG_STATUS,     33, code_inquiry)
FIXED_ROW(MSG_SUBMIT,     36, code_submit)
FIXED_ROW(MSG_AWAIT,      38, NULL)            /* is answered when the daemons are ready */
FIXED_ROW(MSG_STOP,       39, NULL)            /* stops the daemons */
FIXED_ROW(MSG_FINISHED,   41, code_finished)   /* a client's exit status */

/* Between a client and the head */
ROW(MSG_INTERRUPT,     UNNUMBERED,   code_signal)     /* ends the job */
ROW(MSG_PASS_SIGNAL,   UNNUMBERED,   code_signal)     /* goes on to the ranks */
ROW(MSG_END_LINE,      UNNUMBERED,   NULL)            /* a notice follows a rank's unfinished line */
ROW(MSG_WANT_STDIN,    UNNUMBERED,   code_input)      /* has only the offset */
ROW(MSG_STDIN,         UNNUMBERED,   code_input)
ROW(MSG_KILL,          UNNUMBERED,   code_kill)

ROW(MSG_ASK,           TO_DAEMONS,   code_question)
ROW(MSG_SWITCHES,      TO_DAEMONS,   code_switches)   /* comes while no job is running */
ROW(MSG_LAUNCH,        TO_DAEMONS,   code_launch)
ROW(MSG_END,           TO_DAEMONS,   code_end)
ROW(MSG_FORGET,        TO_DAEMONS,   NULL)
ROW(MSG_REPLY,         TO_DAEMONS,   code_reply)      /* also from a peer or a PMIx server */
ROW(MSG_EVENT,         TO_DAEMONS,   code_notification)
ROW(MSG_CANCEL,        TO_DAEMONS,   code_collective) /* a fence has timed out on some host */
ROW(MSG_DEATHS,        TO_DAEMONS,   code_ranks)      /* the job goes on without these ranks */
ROW(MSG_REROUTED,      TO_DAEMONS,   NULL)            /* unnumbered messages may have been lost */
ROW(MSG_LOST,          TO_DAEMONS,   code_lost)
ROW(MSG_JOINED,        TO_DAEMONS,   code_joined)     /* a latecomer has filled a vacancy */
ROW(MSG_TRANSFER_OPEN, TO_DAEMONS,   code_members)    /* `request` is the transfer's number */
ROW(MSG_TRANSFER_CLOSE, TO_DAEMONS,  NULL)

ROW(MSG_SIGNAL,        TO_LOCAL_JOB, code_signal)
ROW(MSG_CREDIT,        TO_LOCAL_JOB, code_bytes_body) /* of output that may be sent */
ROW(MSG_INPUT,         TO_LOCAL_JOB, code_data_body)  /* empty at the end of the input */

ROW(MSG_UP,            TO_HEAD,      code_arrival)
ROW(MSG_RECONNECTED,   TO_HEAD,      NULL)
ROW(MSG_PASS_ON,       TO_HEAD,      code_data_body)  /* a bootstrap message for the head to pass on */
ROW(MSG_LOG,           TO_HEAD,      code_text_body)  /* about the fleet, and so for every user */
ROW(MSG_FLEET_FAILURE, TO_HEAD,      code_failure_body)
ROW(MSG_SIGNALLED,     TO_HEAD,      code_signal)     /* by the scheduler */
ROW(MSG_PUBLISH,       TO_HEAD,      code_names)
ROW(MSG_LOOKUP,        TO_HEAD,      code_names)
ROW(MSG_UNPUBLISH,     TO_HEAD,      code_names)      /* no names stand for all of the rank's */
ROW(MSG_NOTIFY,        TO_HEAD,      code_notification)
ROW(MSG_PROCESSES,     TO_HEAD,      NULL)            /* the reply's data is a roll_answer_t */
ROW(MSG_REPORT,        TO_HEAD,      code_inquiry)    /* from `rollcall` on the daemon's host */
ROW(MSG_TRANSFER_FAILED, TO_HEAD,    code_text_body)

ROW(MSG_WARNING,       TO_SESSION,   code_text_body)
ROW(MSG_ROUTE_WARNING, TO_SESSION,   code_text_body)  /* other hosts may soon say the same */
ROW(MSG_FAILURE,       TO_SESSION,   code_failure_body)
ROW(MSG_LATE_FAILURE,  TO_SESSION,   code_failure_body) /* of a rank that was told to end */
ROW(MSG_OUTPUT,        TO_SESSION,   code_output)
ROW(MSG_INPUT_TAKEN,   TO_SESSION,   code_input_taken)
ROW(MSG_PROGRESS,      TO_SESSION,   code_progress)
ROW(MSG_RANK_ENDED,    TO_SESSION,   code_rank)
ROW(MSG_OUTPUT_ENDED,  TO_SESSION,   code_rank)       /* only from a job that survives deaths */
ROW(MSG_KILLED,        TO_SESSION,   code_ranks)      /* these ranks outlasted their grace time */
ROW(MSG_DONE,          TO_SESSION,   code_times)
ROW(MSG_SPAWN,         TO_SESSION,   code_spawn)
ROW(MSG_TIMED_OUT,     TO_SESSION,   code_collective)

/* Between daemons, on the control tree */
ROW(MSG_ANSWER,        UNNUMBERED,   code_data_body)  /* for the sender's whole subtree */
ROW(MSG_REJOIN_REPLY,  UNNUMBERED,   code_rejoin_reply) /* to a daemon that reconnects */
ROW(MSG_UNHEARD,       UNNUMBERED,   NULL)            /* the child's link has stalled upwards */
ROW(MSG_ACK,           UNNUMBERED,   code_ack)
ROW(MSG_RESEND,        UNNUMBERED,   NULL)            /* the path to the head has changed */
ROW(MSG_EXIT,          UNNUMBERED,   code_exit)
ROW(MSG_LINK_OFFER,    UNNUMBERED,   code_offer)
ROW(MSG_RELAY,         UNNUMBERED,   code_relay)      /* carries a message of the data plane */

/* On the data plane, which has numbers of its own */
ROW(MSG_STEP,          UNNUMBERED,   code_step)
ROW(MSG_FETCH,         UNNUMBERED,   code_rank)       /* also to and from a PMIx server */

/* Between a daemon and its PMIx servers, which also make the ranks' requests above */
ROW(MSG_SERVER_OPEN,   UNNUMBERED,   code_welcome)
ROW(MSG_SERVER_JOB,    UNNUMBERED,   code_launch)
ROW(MSG_SERVER_EXPECT, UNNUMBERED,   NULL)
ROW(MSG_SERVER_STORE,  UNNUMBERED,   NULL)            /* the reply lists the ranks' variables */
ROW(MSG_RANK_EVENT,    UNNUMBERED,   code_event)
ROW(MSG_FENCE,         UNNUMBERED,   code_fence_request)
/* clang-format on */
