/* `rollcall doctor`: each daemon checks its host and its links, and the head puts hosts that agree
 * on one line. */
#pragma once

#include "opal/util/idset.h"
#include "orte/proto/message.h"
#include "orte/proto/question.h"

/* From the head's first client. Its text is the program to look at, or empty. */
#define DOCTOR_MESSAGES(ROW) ROW(MSG_DIAGNOSE, UNNUMBERED, code_text_body)
DOCTOR_MESSAGES(DECLARE_MESSAGE)

typedef struct {
    char *folder;     /* that jobs would start in */
    strv_t forwarded; /* mpirun's variables that ranks would get */
    char *program;    /* as the user has named it, or NULL */
    double asked_at;  /* by the head's calendar clock */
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
    CHECK_PROGRAM,
    CHECK_TOPICS
} check_topic_t;

#define PROGRAM_SUBJECT "the program"

/* One thing that daemons have found out about their hosts. Hosts that agree use the same words, and
 * merging makes one check of theirs. */
typedef struct {
    idset_t daemons;
    check_topic_t topic;
    char *subject; /* what all hosts should agree on, such as a library's name; or NULL */
    char *finding;
    char *cure; /* NULL unless it is a problem */
} check_t;

typedef struct {
    check_t *items;
    size_t count;
} checks_t;

/* Its merged answer is in the order of the report. */
extern const question_type_t checkup_question;

/* By topic, and then by subject. */
int checks_compare_subjects(const check_t *left, const check_t *right);

/* `cure` may be NULL. The result is valid until the next is added. */
check_t *checks_add(checks_t *checks, uint32_t daemon, check_topic_t topic, const char *cure,
                    const char *format, ...) PRINTF_LIKE(5);
