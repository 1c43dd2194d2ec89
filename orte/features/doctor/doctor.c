#include "orte/features/doctor/doctor.h"

DOCTOR_MESSAGES(DEFINE_MESSAGE)

check_t *checks_add(checks_t *checks, uint32_t daemon, check_topic_t topic, const char *cure,
                    const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    check_t *check = APPEND(checks->items, checks->count);
    *check = (check_t){.daemons = idset_of(&daemon, 1),
                       .topic = topic,
                       .finding = xvasprintf(format, arguments),
                       .cure = cure ? xstrdup(cure) : NULL};
    va_end(arguments);
    return check;
}

static void code_checkup(codec_t *codec, void *value)
{
    checkup_t *checkup = value;
    code_string(codec, &checkup->folder);
    code_strv(codec, &checkup->forwarded);
    code_string(codec, &checkup->program);
    code_seconds(codec, &checkup->asked_at);
}

static void code_check(codec_t *codec, check_t *check)
{
    CODE_ARRAY(codec, check->daemons.items, check->daemons.count, code_host);
    CODE_ENUM(codec, check->topic, CHECK_TOPICS);
    code_string(codec, &check->subject);
    code_required_string(codec, &check->finding);
    code_string(codec, &check->cure);
}

static void code_checks(codec_t *codec, void *value)
{
    checks_t *checks = value;
    CODE_ARRAY(codec, checks->items, checks->count, code_check);
}

int checks_compare_subjects(const check_t *left, const check_t *right)
{
    return left->topic != right->topic
               ? (int) left->topic - (int) right->topic
               : strcmp(left->subject ? left->subject : "", right->subject ? right->subject : "");
}

static int in_report_order(const void *a, const void *b)
{
    const check_t *left = a, *right = b;
    int order = checks_compare_subjects(left, right);
    order = order ? order : strcmp(left->finding, right->finding);
    return order ? order : !left->cure - !right->cure;
}

static void merge(void *whole, void *part)
{
    checks_t *all = whole, *more = part;
    MOVE_ALL(all->items, all->count, more->items, more->count);
    if (all->count == 0)
        return;
    qsort(all->items, all->count, sizeof *all->items, in_report_order);
    check_t *kept = all->items;
    for (check_t *next = kept + 1; next < all->items + all->count; next++) {
        if (in_report_order(kept, next) == 0) {
            MOVE_ALL(kept->daemons.items, kept->daemons.count, next->daemons.items,
                     next->daemons.count);
            code_check(RELEASER, next);
        } else {
            *++kept = *next;
        }
    }
    all->count = (size_t) (kept + 1 - all->items);
}

const question_type_t checkup_question = {.name = "checkup",
                                          .question = PAYLOAD(checkup_t, code_checkup),
                                          .answer = PAYLOAD(checks_t, code_checks),
                                          .merge = merge};
