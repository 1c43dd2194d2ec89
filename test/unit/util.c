#include <malloc.h>
#include <signal.h>
#include <unistd.h>

#include "opal/sys/files.h"
#include "opal/util/hostlist.h"
#include "opal/util/wire.h"
#include "orte/sim/random.h"
#include "test/unit/suites.h"

static const char *const expansions[][2] = {
    {"n[8-11]", "n8 n9 n10 n11"},
    {"n[01-3]", "n01 n02 n03"},
    {"n[098-101]", "n098 n099 n100 n101"},
    {"n[1-003]", "n1 n2 n3"},
    {"n[1,3-4],gpu7", "n1 n3 n4 gpu7"},
    {"10.0.0.[1-2]", "10.0.0.1 10.0.0.2"},
    {"n3,n1 n3", "n3 n1 n3"},
    {"n[1-2]-ib", "n1-ib n2-ib"},
    {"r[1-2]n[01-02]", "r1n01 r1n02 r2n01 r2n02"},
    {"a[1-2]b[3,5]c[0-1]", "a1b3c0 a1b3c1 a2b3c0 a2b3c1 a1b5c0 a1b5c1 a2b5c0 a2b5c1"}};

START_TEST(host_lists_expand_as_in_slurm)
{
    strv_t names = {0};
    ck_assert(hostlist_expand(expansions[_i][0], &names, &(problem_t){0}));
    assert_text(strv_join(&names, " "), expansions[_i][1]);
    strv_clear(&names);
}
END_TEST

static const char *const bad_lists[] = {
    "n[3-1]",          "n[a-c]", "n[]", "n[1-2", "n1]", "n[1-99999999]", "a[1-1001]b[1-1000]",
    "n[1-12345678901]"};

START_TEST(bad_host_lists_are_quoted)
{
    strv_t names = {0};
    problem_t problem;
    ck_assert(!hostlist_expand(bad_lists[_i], &names, &problem));
    ck_assert_contains(problem.text, bad_lists[_i]);
    strv_clear(&names);
}
END_TEST

START_TEST(compressed_lists_expand_to_the_same_names)
{
    static const char *const forms[] = {"n%u", "n%02u", "gpu%u", "r1n%u", "login"};
    uint64_t random = (uint64_t) _i;
    strv_t names = {0}, again = {0};
    for (uint32_t i = 0, number = 7, form = 0; i < 20; i++) {
        form = random_below(&random, 4) ? form : random_below(&random, COUNT_OF(forms));
        strv_addf(&names, forms[form], number += random_below(&random, 3));
    }
    char *list = hostlist_compress(&names), *wanted = strv_join(&names, " ");
    ck_assert(hostlist_expand(list, &again, &(problem_t){0}));
    assert_text(strv_join(&again, " "), wanted);
    free(wanted);
    free(list);
    strv_clear(&names);
    strv_clear(&again);
}
END_TEST

START_TEST(words_are_split_without_expansion)
{
    strv_t words = {0};
    ck_assert(split_words(" a 'b c' \"d\\\"$e\" f\\ g '' x#y # rest", &words));
    assert_text(strv_join(&words, "|"), "a|b c|d\"$e|f g||x#y");
    ck_assert(!split_words("open 'quote", &words));
    strv_clear(&words);
    assert_text(shell_quote("it's $a!"), "'it'\\''s $a'\\!''");
}
END_TEST

START_TEST(regular_series_stay_small)
{
    enum { COUNT = 100000 };
    uint32_t *values = NEW_ARRAY(uint32_t, COUNT);
    for (uint32_t i = 0; i < COUNT; i++)
        values[i] = i % 10000;
    packer_t out = {0};
    pack_series(&out, values, COUNT);
    bytes_t *bytes = packer_finish(&out);
    ck_assert_uint_le(bytes->size, 200);
    for (uint32_t limit = 9999; limit <= 10000; limit++) {
        unpacker_t in = {.rest = span_of(bytes)};
        uint32_t *again = unpack_series(&in, COUNT, limit);
        ck_assert(in.failed == (limit == 9999));
        ck_assert(in.failed || memcmp(values, again, COUNT * sizeof *values) == 0);
        free(again);
    }
    bytes_unref(bytes);
    free(values);
}
END_TEST

static size_t size_of_series(const uint32_t *values, uint32_t count)
{
    packer_t out = {0};
    pack_series(&out, values, count);
    bytes_t *bytes = packer_finish(&out);
    unpacker_t in = {.rest = span_of(bytes)};
    uint32_t *again = unpack_series(&in, count, UINT32_MAX);
    ck_assert(!in.failed && in.rest.size == 0 &&
              memcmp(values, again, count * sizeof *values) == 0);
    size_t size = bytes->size;
    free(again);
    bytes_unref(bytes);
    return size;
}

START_TEST(a_series_does_not_grow_with_the_hosts)
{
    enum { PER_HOST = 64, COUNT = 1000 * PER_HOST + 7 };
    static uint32_t hosts[COUNT], cpus[COUNT];
    for (uint32_t rank = 0; rank < COUNT; rank++) {
        hosts[rank] = 1 + rank / PER_HOST;
        cpus[rank] = PER_HOST - rank % PER_HOST;
    }
    ck_assert_uint_le(size_of_series(hosts, COUNT), 64);
    ck_assert_uint_le(size_of_series(cpus, COUNT), 64);
}
END_TEST

START_TEST(every_short_series_survives)
{
    enum { LONGEST = 8, KINDS = 3, ALL = 6561 };
    for (uint32_t number = 0; number < ALL; number++) {
        uint32_t values[LONGEST];
        for (uint32_t i = 0, rest = number; i < LONGEST; i++, rest /= KINDS)
            values[i] = rest % KINDS;
        size_of_series(values, 1 + number % 7);
        size_of_series(values, LONGEST);
    }
}
END_TEST

START_TEST(a_run_must_fit_its_series)
{
    static const uint32_t lengths_and_times[][2] = {
        {0, UINT32_MAX}, {4, 0}, {5, 1}, {2, 3}, {1 << 16, 1 << 16}};
    for (size_t i = 0; i < COUNT_OF(lengths_and_times); i++) {
        const uint32_t fields[] = {lengths_and_times[i][0], 1, 0, lengths_and_times[i][1], 0};
        packer_t out = {0};
        for (size_t j = 0; j < COUNT_OF(fields); j++)
            pack_u32(&out, fields[j]);
        unpacker_t in = {.rest = span_of(out.bytes)};
        free(unpack_series(&in, 4, 2));
        ck_assert(in.failed);
        bytes_unref(out.bytes);
    }
}
END_TEST

START_TEST(a_cut_message_always_fails)
{
    strv_t list = strv_split("one two", " ");
    packer_t out = {0};
    pack_strv(&out, &list);
    pack_u64(&out, UINT64_MAX);
    strv_clear(&list);
    bytes_t *bytes = packer_finish(&out);
    for (size_t size = 0; size <= bytes->size; size++) {
        unpacker_t in = {.rest = {bytes, bytes->data, size}};
        list = unpack_strv(&in);
        unpack_u64(&in);
        ck_assert(in.failed == (size < bytes->size));
        strv_clear(&list);
    }
    bytes_unref(bytes);
}
END_TEST

START_TEST(signals_have_names_or_else_numbers)
{
    ck_assert_str_eq(signal_name(SIGABRT), "SIGABRT");
    ck_assert_str_eq(signal_name(SIGVTALRM), "SIGVTALRM");
    ck_assert_str_eq(signal_name(40), "signal 40");
    ck_assert_str_eq(signal_name(0), "signal 0");
}
END_TEST

START_TEST(any_heap_array_can_be_appended_to)
{
    enum { COUNT = 1000, MOST_GROWTHS = 11 };
    size_t count = (size_t) _i, growths = 0;
    uint64_t *items = NEW_ARRAY(uint64_t, count);
    while (count < COUNT) {
        size_t before = malloc_usable_size(items);
        uint64_t *added = APPEND(items, count);
        ck_assert_uint_ge(malloc_usable_size(items), count * sizeof *items);
        ck_assert_uint_eq(*added, 0);
        *added = count;
        growths += malloc_usable_size(items) != before;
    }
    for (size_t i = 0; i < COUNT; i++)
        ck_assert_uint_eq(items[i], i < (size_t) _i ? 0 : i + 1);
    ck_assert_uint_le(growths, MOST_GROWTHS);
    free(items);
}
END_TEST

START_TEST(an_array_whose_size_would_wrap_ends_the_process)
{
    close(STDERR_FILENO);
    free(grow_array(NULL, SIZE_MAX / 16 + 1, 16));
}
END_TEST

START_TEST(a_process_status_is_read)
{
    signal(SIGUSR1, SIG_IGN);
    signal(SIGUSR2, SIG_DFL);
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR2);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    kill(getpid(), SIGUSR2);
    proc_status_t own = proc_status_read(getpid());
    ck_assert(own.state == 'R' && own.parent == getppid());
    ck_assert(signal_mask_has(own.ignored, SIGUSR1) && !signal_mask_has(own.ignored, SIGUSR2));
    ck_assert(signal_mask_has(own.pending, SIGUSR2) && !signal_mask_has(own.pending, SIGUSR1));
    ck_assert_int_eq(proc_status_read(-1).state, 0);
}
END_TEST

void add_util_tests(TCase *tests)
{
    tcase_add_loop_test(tests, host_lists_expand_as_in_slurm, 0, COUNT_OF(expansions));
    tcase_add_loop_test(tests, bad_host_lists_are_quoted, 0, COUNT_OF(bad_lists));
    tcase_add_loop_test(tests, compressed_lists_expand_to_the_same_names, 0, 10);
    tcase_add_test(tests, words_are_split_without_expansion);
    tcase_add_test(tests, regular_series_stay_small);
    tcase_add_test(tests, a_series_does_not_grow_with_the_hosts);
    tcase_add_test(tests, every_short_series_survives);
    tcase_add_test(tests, a_run_must_fit_its_series);
    tcase_add_test(tests, a_cut_message_always_fails);
    tcase_add_test(tests, signals_have_names_or_else_numbers);
    tcase_add_loop_test(tests, any_heap_array_can_be_appended_to, 0, 10);
    tcase_add_exit_test(tests, an_array_whose_size_would_wrap_ends_the_process, STATUS_RUNTIME);
    tcase_add_test(tests, a_process_status_is_read);
}
