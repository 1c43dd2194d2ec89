#include "test/unit/samples.h"

#include "orte/features/attach/attach.h"
#include "orte/features/bench/bench.h"
#include "orte/features/cache/cache.h"
#include "orte/features/doctor/doctor.h"
#include "orte/features/files/copies.h"
#include "orte/features/files/files.h"
#include "orte/features/hangs/hangs.h"
#include "orte/features/mpir/mpir.h"
#include "orte/features/record/record.h"
#include "orte/features/stacks/stacks.h"
#include "orte/proto/tally.h"

#include <signal.h>

static char *word_items[] = {"app", "A=1", NULL};
#define WORDS                                                                                      \
    {                                                                                              \
        word_items, 2                                                                              \
    }
#define TEXT                                                                                       \
    {                                                                                              \
        NULL, (const uint8_t *) "text", 4                                                          \
    }

static uint32_t rising[] = {0, 1, 2}, zeroes[3], per_host[SAMPLE_HOSTS] = {0, 1, 1};
static proc_t proc = {1, 2};
static name_t name = {"key", TEXT, {1, 2}};
static program_t program = {.argv = WORDS};
static job_t job = {.id = 1,
                    .programs = &program,
                    .program_count = 1,
                    .map = {3, rising, zeroes, zeroes, zeroes, zeroes, WORDS}};
static host_entry_t host = {.name = "a"}, *hosts = &host;
static segment_t segment = {.program.argv = WORDS, .hosts = {.items = &hosts, .count = 1}};
static pin_t pin = {"a", "0"};
static submission_t submission = {.spec = {&segment, 1, &pin, .pin_count = 1}, .env = WORDS};
static surveyed_topology_t topology = {1, "<xml>"};
static surveyed_host_t surveyed = {1, 1, NULL};
static rank_report_t rank = {{1, 2}, 3, RANK_JOINED, .usage = {ACTIVITY_RUNNING, 1, 2, 3}};
static stack_report_t stack = {1, "main", {rising, 3}};
static struct feature_entry stacks_on = {.type = &stacks_feature,
                                         .data = &(stacks_options_t){.sample_seconds = 5}};
static host_note_t note = {1, "full"};
static trial_t trial = {"direct", GRPCOMM_XCAST, 1, 2, 3};
static account_t account = {1, 2, 3, 4};
static uint32_t first_of_each[1];
static group_report_t group = {.started = 1, .daemons = rising, .daemon_count = 3};
static fence_report_t fence = {
    .purpose = "fence", .procs = &proc, .proc_count = 1, .awaited = rising, .awaited_count = 2};

static const message_t samples[] = {
    {MSG_BOOTSTRAP, .bootstrap = {.endpoints = WORDS, .node_variable = "NODE", .nodes = WORDS}},
    {MSG_PROOF, .handshake.host_name = "a"},
    {MSG_WELCOME,
     .welcome = {.daemon = 1,
                 .fleet = {.size = 2, .radix = 2, .grpcomm = "direct", .component_params = WORDS},
                 .hosts = TEXT}},
    {MSG_NOTICE, .text = "text"},
    {MSG_SUBMIT, .submit.submission = &submission},
    {MSG_FINISHED, .finished = {3, TEXT}},
    {MSG_INTERRUPT, .signal = SIGINT},
    {MSG_ASK, .question = {"roll call", 2, TEXT}},
    {MSG_LAUNCH, .job = 1, .launch.job = &job},
    {MSG_END, .job = 1, .ending = {END_BY_SCHEDULER, 30, true}},
    {MSG_INPUT, .data = TEXT},
    {MSG_REPLY, .request = 7, .reply = {REPLY_NOT_FOUND, 2, 3, &name, 1, TEXT}},
    {MSG_SWITCHES, .switches = {per_host, SAMPLE_HOSTS}},
    {MSG_LOST, .lost = 2},
    {MSG_JOINED, .joined = {.daemon = 2, .name = "n2"}},
    {MSG_FAILURE, .failure = {FAILURE_SIGNAL, 1, 2, 3, 0, SIGSEGV, "detail"}},
    {MSG_LATE_FAILURE, .failure = {FAILURE_EXIT, 1, 2, 3, 1, 0, "detail"}},
    {MSG_OUTPUT, .output = {2, STREAM_STDERR, TEXT}},
    {MSG_KILLED, .ranks = {rising, 3}},
    {MSG_TRANSFER_OPEN, .request = 2, .ranks = {rising, 2}},
    {MSG_DONE, .times = {{1, 2}, 3, 4, 5}},
    {MSG_SPAWN, .spawn = {1, {&segment, .segment_count = 1}}},
    {MSG_LOOKUP, .names = {1, &name, 1, true, true, 2}},

    {MSG_STATUS, .inquiry = {true, INQUIRY_FEATURES, .session = 2, .features = {&stacks_on, 1}}},
    {MSG_FILE, .payload = &(file_piece_t){1, true, "in/a", 0644, 99, 3, TEXT}},
    {MSG_CACHE_ITEM, .payload = &(item_message_t){1, {2, PART_LISTING}, 3, 4, TEXT}},
    {MSG_WATCH, .job = 1, .payload = &(watch_order_t){.number = 2, .seconds = 60}},
    {MSG_WATCHED, .job = 1,
     .payload = &(findings_of_host_t){2, &(rank_finding_t){3, FINDING_STOPPED}, 1}},
    {MSG_ATTACH, .payload = &(attach_t){1, "xterm", 24, 80, 1, 1}},
    {MSG_ACCOUNTS, .payload = &(host_accounts_t){&account, 1}},
    {MSG_PROCESS_TABLE,
     .payload = &(debugged_processes_t){WORDS, WORDS, 1, first_of_each, first_of_each, rising}},
    {MSG_LINK_OFFER, .offer = {4, true, TEXT}},
    {MSG_TRIAL, .payload = &trial},
    {MSG_TRIED, .payload = &(tried_t){{1, {2, 3}, 4, 1, {5, 6}, 7}, "stuck"}},
    {MSG_RELAY, .relay = {TEXT, TEXT}},
    {MSG_STEP, .step = {{.terms.size = 9, .from = 3}, TEXT}},
    {MSG_RANK_EVENT, .event = {EVENT_ABORTED, 1, 2, "text"}},
    {MSG_NOTIFY, .notification = {-5, {1, 2}, RANGE_LISTED, &proc, 1, TEXT, false}},
    {MSG_CANCEL, .collective = {.group.scope = 1, .sequence = 7}},
    {MSG_FENCE, .fence = {"fence", &proc, 1, .contribution = TEXT}},
};

message_t sample_message(message_type_t type)
{
    static uint64_t zeroed_payload[16];
    message_type_t model = type == MSG_SERVER_OPEN  ? MSG_WELCOME
                           : type == MSG_SERVER_JOB ? MSG_LAUNCH
                                                    : type;
    message_t message = {.payload = zeroed_payload};
    for (size_t i = 0; i < COUNT_OF(samples); i++)
        message = samples[i].type == model ? samples[i] : message;
    message.type = type;
    return message;
}

const question_sample_t question_samples[] = {
    {&survey_question, &(survey_t){DETAIL_GPUS, .gpu_overrides = WORDS},
     &(survey_answer_t){&topology, 1, &surveyed, 1}},
    {&tally_question, NULL, &(tally_t){&(job_tally_t){1, 2}, 1, true}},
    {&roll_call_question, &(roll_call_t){true},
     &(roll_answer_t){.ranks = &rank,
                      .rank_count = 1,
                      .groups = &group,
                      .group_count = 1,
                      .fences = &fence,
                      .fence_count = 1,
                      .local_waits = &(local_wait_t){.job = 1,
                                                     .purpose = "PMI-2 fence",
                                                     .missing = rising,
                                                     .missing_count = 2},
                      .local_wait_count = 1}},
    {&stacks_question, &(stacks_wanted_t){.session = 2, .only_fences = true},
     &(stacks_t){&stack, 1, &(sample_count_t){{1, 2}, 3, 4}, 1}},
    {&written_question, &(uint32_t){1}, &(host_notes_t){&note, 1}},
    {&cache_open_question, &(cache_opening_t){1, WORDS, 512, {rising, 2}},
     &(host_notes_t){&note, 1}},
    {&cache_close_question, &(uint32_t){1}, &(cache_usage_t){2}},
    {&checkup_question, &(checkup_t){.folder = "/home", .program = "./app", .asked_at = 1},
     &(checks_t){&(check_t){.daemons = {(uint32_t[]){1}, 1},
                            .topic = CHECK_CLOCK,
                            .finding = "late",
                            .cure = "cure"},
                 1}},
    {&trial_question, &trial, &(trial_answer_t){.result.seconds = 1, .failures = {&note, 1}}},
    {0},
};
