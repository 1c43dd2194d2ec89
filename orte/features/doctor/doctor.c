#include "orte/features/doctor/doctor.h"

DOCTOR_MESSAGES(DEFINE_MESSAGE)

void checks_add(checks_t *checks, uint32_t daemon, check_topic_t topic, const char *cure,
                const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    *APPEND(checks->items, checks->count) = (check_t){.daemon = daemon,
                                                      .topic = topic,
                                                      .finding = xvasprintf(format, arguments),
                                                      .cure = cure ? xstrdup(cure) : NULL};
    va_end(arguments);
}

static void code_checkup(codec_t *codec, void *value)
{
    checkup_t *checkup = value;
    code_string(codec, &checkup->folder);
    code_string(codec, &checkup->library_path);
    code_seconds(codec, &checkup->asked_at);
}

static void code_check(codec_t *codec, check_t *check)
{
    code_host(codec, &check->daemon);
    CODE_ENUM(codec, check->topic, CHECK_TOPICS);
    code_required_string(codec, &check->finding);
    code_string(codec, &check->cure);
}

static void code_checks(codec_t *codec, void *value)
{
    checks_t *checks = value;
    CODE_ARRAY(codec, checks->items, checks->count, code_check);
}

static void merge(void *whole, void *part)
{
    checks_t *to = whole, *from = part;
    MOVE_ALL(to->items, to->count, from->items, from->count);
}

const question_type_t checkup_question = {.name = "checkup",
                                          .question = PAYLOAD(checkup_t, code_checkup),
                                          .answer = PAYLOAD(checks_t, code_checks),
                                          .merge = merge};
