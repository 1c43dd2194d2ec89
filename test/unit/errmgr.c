#include "orte/head/session/errmgr.h"
#include "test/unit/suites.h"

#include <signal.h>

static const struct {
    failure_t failure;
    struct {
        bool keep_going, loose;
    } asked;
    job_stage_t stage;
    unsigned reaction;
} decisions[] = {
    {{FAILURE_EXIT, .status = 1}, {0}, JOB_RUNNING, REACT_END},
    {{FAILURE_EXIT, .status = 1}, {.keep_going = true}, JOB_RUNNING, REACT_TOLERATE},
    {{FAILURE_EXIT_IN_MPI, .status = 1},
     {.keep_going = true, .loose = true},
     JOB_RUNNING,
     REACT_END},
    {{FAILURE_EXIT_IN_MPI, .status = 0}, {.loose = true}, JOB_RUNNING, REACT_IGNORE},
    {{FAILURE_SIGNAL, .signal = SIGSEGV}, {.keep_going = true}, JOB_RUNNING, REACT_END},
    {{FAILURE_NOT_STARTED, .status = 127}, {0}, JOB_SPAWNING, REACT_REFUSE_SPAWN},
    {{FAILURE_NOT_STARTED, .status = 127}, {0}, JOB_REFUSED, REACT_IGNORE},
    {{FAILURE_NOT_STARTED, .status = 127}, {0}, JOB_RUNNING, REACT_END},
    {{FAILURE_INTERRUPT, .signal = SIGINT}, {0}, JOB_RUNNING, REACT_ABORT},
    {{.kind = FAILURE_TIMEOUT}, {0}, JOB_RUNNING, REACT_ABORT},
};

START_TEST(each_failure_has_its_consequence)
{
    job_options_t options = {
        .params = {.errmgr_abort_on_nonzero_status = !decisions[_i].asked.keep_going,
                   .errmgr_allow_exit_without_sync = decisions[_i].asked.loose}};
    situation_t situation = {&options, .stage = decisions[_i].stage};
    ck_assert_int_eq(errmgr_decide(&decisions[_i].failure, &situation).reaction,
                     decisions[_i].reaction);
}
END_TEST

START_TEST(a_cause_outranks_its_consequence)
{
    failure_t abort = {FAILURE_ABORT, .status = 1}, crash = {FAILURE_SIGNAL, .signal = SIGSEGV},
              assertion = {FAILURE_SIGNAL, .signal = SIGABRT},
              warned = {FAILURE_SIGNAL, .signal = SIGUSR1}, lost = {.kind = FAILURE_HOST_LOST},
              terminated = {FAILURE_INTERRUPT, .signal = SIGTERM};
    ck_assert(errmgr_outranks(&crash, &abort, true) && !errmgr_outranks(&abort, &crash, true));
    ck_assert(!errmgr_outranks(&assertion, &abort, false));
    ck_assert(errmgr_outranks(&lost, &abort, false) && errmgr_outranks(&lost, &assertion, false) &&
              !errmgr_outranks(&lost, &crash, false));
    ck_assert(errmgr_outranks(&warned, &abort, false) && !errmgr_outranks(&warned, &abort, true));
    ck_assert(errmgr_outranks(&terminated, &lost, false) &&
              !errmgr_outranks(&terminated, &crash, false));
}
END_TEST

START_TEST(daemons_outlive_a_host_once_they_stand_or_have_launched)
{
    failure_t lost = {FAILURE_HOST_LOST, .host = 3};
    for (unsigned i = 0; i < 8; i++) {
        fleet_situation_t situation = {
            .is_standing = i & 1, .is_ready = i & 2, .has_launched = i & 4};
        fleet_decision_t decision = errmgr_decide_for_fleet(&lost, situation);
        ck_assert(decision.expels_host && decision.stops_fleet == (i != 3 && i < 6));
        situation.is_of_latecomer = true;
        decision = errmgr_decide_for_fleet(&(failure_t){FAILURE_SERVICE, .host = 3}, situation);
        ck_assert(decision.expels_host && !decision.stops_fleet);
    }
}
END_TEST

START_TEST(only_a_failure_of_the_job_merits_a_restart)
{
    const failure_t merit[] = {{FAILURE_SIGNAL, .signal = SIGKILL},
                               {.kind = FAILURE_HOST_LOST},
                               {FAILURE_ABORT, .status = 1}},
                    do_not[] = {{FAILURE_EXIT, .status = 9},
                                {FAILURE_SIGNAL, .signal = SIGUSR1},
                                {FAILURE_ABORT, .status = 0},
                                {FAILURE_NOT_STARTED, .status = 127},
                                {FAILURE_REFUSED, .status = 2},
                                {.kind = FAILURE_TIMEOUT},
                                {.kind = FAILURE_OUTPUT},
                                {FAILURE_INTERRUPT, .signal = SIGINT},
                                {FAILURE_REVOKED, .status = STATUS_SIGNAL_BASE + SIGTERM}};
    ck_assert(errmgr_merits_restart(&do_not[0], false));
    for (size_t i = 0; i < COUNT_OF(merit); i++)
        ck_assert(errmgr_merits_restart(&merit[i], true));
    for (size_t i = 0; i < COUNT_OF(do_not); i++)
        ck_assert(!errmgr_merits_restart(&do_not[i], true));
}
END_TEST

void add_errmgr_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_failure_has_its_consequence, 0, COUNT_OF(decisions));
    tcase_add_test(tests, a_cause_outranks_its_consequence);
    tcase_add_test(tests, daemons_outlive_a_host_once_they_stand_or_have_launched);
    tcase_add_test(tests, only_a_failure_of_the_job_merits_a_restart);
}
