/* `rollcall doctor`: each daemon checks its host and its links, and the head puts hosts that agree
 * on one line. */
#pragma once

#include "orte/proto/message.h"
#include "orte/proto/question.h"

#define DOCTOR_MESSAGES(ROW)                                                                       \
    ROW(MSG_DIAGNOSE, UNNUMBERED, NULL) /* from the head's first client                            \
                                         */
DOCTOR_MESSAGES(DECLARE_MESSAGE)

typedef struct {
    char *folder;       /* that jobs would start in */
    char *library_path; /* mpirun's, if ranks would get it */
    double asked_at;    /* by the head's calendar clock */
} checkup_t;

/* The report lists them in this order. */
typedef enum {
    CHECK_LOGIN,
    CHECK_VERSION,
    CHECK_FOLDER,
    CHECK_SCRATCH,
    CHECK_LIMITS,
    CHECK_CLOCK,
    CHECK_CONTROL_LINK,
    CHECK_TRANSPORT,
    CHECK_DATA_LINK,
    CHECK_CACHE,
    CHECK_LIBRARIES,
    CHECK_TOPICS
} check_topic_t;

/* One thing that a daemon has found out about its host. Hosts that agree use the same words. */
typedef struct {
    uint32_t daemon;
    check_topic_t topic;
    char *finding;
    char *cure; /* NULL unless it is a problem */
} check_t;

typedef struct {
    check_t *items;
    size_t count;
} checks_t;

extern const question_type_t checkup_question;

/* `cure` may be NULL. */
void checks_add(checks_t *checks, uint32_t daemon, check_topic_t topic, const char *cure,
                const char *format, ...) PRINTF_LIKE(5);
