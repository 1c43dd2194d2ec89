#include "orte/pmi/archive.h"

#include "orte/pmi/simple/keys.h"
#include "test/unit/suites.h"

static void write_text(archive_writer_t *writer, const char *key, const char *value)
{
    archive_write(writer, span_of_text(key), span_of_text(value));
}

static void finish_into(archive_t *archive, archive_writer_t *writer)
{
    bytes_t *segments = archive_finish(writer);
    ck_assert(archive_add(archive, span_of(segments)));
    bytes_unref(segments);
}

static char *find_text(archive_t *archive, const char *key)
{
    span_t value;
    if (!archive_find(archive, span_of_text(key), &value))
        return xstrdup("none");
    return xstrndup(value.size ? (const char *) value.data : "", value.size);
}

/* There are enough keys for some to share a hash, and for the index to be made anew. */
START_TEST(every_key_is_found_as_the_archive_grows)
{
    enum { HOSTS = 2000, EACH = 100 };
    archive_t *archive = archive_create();
    char key[32];
    for (unsigned host = 0; host < HOSTS; host++) {
        archive_writer_t writer = {0};
        for (unsigned i = 0; i < EACH; i++) {
            snprintf(key, sizeof key, "key-%u", host * EACH + i);
            write_text(&writer, key, key + 4);
        }
        finish_into(archive, &writer);
        assert_text(find_text(archive, key), key + 4);
    }
    unsigned wrong = 0;
    for (unsigned i = 0; i < HOSTS * EACH; i++) {
        snprintf(key, sizeof key, "key-%u", i);
        char *found = find_text(archive, key);
        wrong += !same_text(found, key + 4);
        free(found);
    }
    ck_assert_uint_eq(wrong, 0);
    assert_text(find_text(archive, "key-"), "none");
    archive_destroy(archive);
}
END_TEST

START_TEST(the_latest_value_wins)
{
    archive_t *archive = archive_create();
    archive_writer_t writer = {0};
    assert_text(find_text(archive, "a"), "none");
    write_text(&writer, "a", "1");
    write_text(&writer, "b", "");
    write_text(&writer, "a", "2");
    finish_into(archive, &writer);
    assert_text(find_text(archive, "a"), "2");
    write_text(&writer, "a", "3");
    finish_into(archive, &writer);
    finish_into(archive, &writer);
    assert_text(find_text(archive, "a"), "3");
    assert_text(find_text(archive, "b"), "");
    archive_destroy(archive);
}
END_TEST

START_TEST(more_can_be_read_than_stays_expanded)
{
    enum { VALUES = 50, SIZE = 1 << 20 };
    archive_t *archive = archive_create();
    archive_writer_t writer = {0};
    bytes_t *value = bytes_create(SIZE);
    for (unsigned turn = 0; turn < VALUES; turn++) {
        uint8_t i = (uint8_t) turn;
        memset(value->data, i, SIZE);
        archive_write(&writer, (span_t){.data = &i, .size = 1}, span_of(value));
    }
    ck_assert_uint_lt(writer.segments.bytes->size, SIZE);
    finish_into(archive, &writer);
    for (unsigned turn = 0; turn < 2 * VALUES; turn++) {
        uint8_t i = turn % VALUES;
        span_t found;
        ck_assert(archive_find(archive, (span_t){.data = &i, .size = 1}, &found));
        ck_assert(found.size == SIZE && found.data[0] == i && found.data[SIZE - 1] == i);
    }
    bytes_unref(value);
    archive_destroy(archive);
}
END_TEST

START_TEST(a_segment_that_is_cut_short_is_refused)
{
    archive_t *archive = archive_create();
    archive_writer_t writer = {0};
    write_text(&writer, "key", "value");
    bytes_t *whole = archive_finish(&writer);
    for (size_t size = 1; size < whole->size; size++)
        ck_assert(
            !archive_add(archive, (span_t){.owner = whole, .data = whole->data, .size = size}));
    bytes_unref(whole);
    archive_destroy(archive);
}
END_TEST

START_TEST(keys_cross_a_barrier_without_the_presets)
{
    job_t job = {.map = {.size = 2, .host = (uint32_t[]){1, 2}}};
    job.roster = roster_create(&job.map, 3);
    strv_add(&job.preput, "port=a=b");
    keys_t *here = keys_create(&job, 3), *there = keys_create(&job, 3);
    bytes_t *nothing = keys_contribute(there, &(idset_t){&(uint32_t){1}, 1}, &(uint64_t){0});
    ck_assert_uint_eq(nothing->size, 0);
    keys_put(here, 0, "card", "one");
    ck_assert_str_eq(keys_get(here, "card"), "one");
    ck_assert_ptr_null(keys_get(there, "card"));
    bytes_t *result = keys_contribute(here, &(idset_t){&(uint32_t){0}, 1}, &(uint64_t){0});
    ck_assert(keys_take_result(there, span_of(result)));
    ck_assert_str_eq(keys_get(there, "card"), "one");
    ck_assert_str_eq(keys_get(there, "port"), "a=b");
    ck_assert_str_eq(keys_get(there, "PMI_process_mapping"), "(vector,(0,2,1))");
    bytes_unref(nothing);
    bytes_unref(result);
    keys_destroy(here);
    keys_destroy(there);
    strv_clear(&job.preput);
    roster_clear(&job.roster);
}
END_TEST

/* Returns the size of the contribution. */
static size_t pass_keys(keys_t *from, keys_t *to, idset_t ranks, uint64_t *mark)
{
    bytes_t *result = keys_contribute(from, &ranks, mark);
    size_t size = result->size;
    ck_assert(keys_take_result(to, span_of(result)));
    bytes_unref(result);
    return size;
}

START_TEST(each_group_gets_its_members_keys_once)
{
    job_t job = {.map = {.size = 3, .host = (uint32_t[]){1, 1, 2}}};
    job.roster = roster_create(&job.map, 3);
    keys_t *here = keys_create(&job, 3), *there = keys_create(&job, 3);
    idset_t first = {(uint32_t[]){0}, 1}, both = {(uint32_t[]){0, 1}, 2};
    uint64_t first_mark = 0, both_mark = 0;
    keys_put(here, 0, "a", "0");
    keys_put(here, 1, "b", "1");
    pass_keys(here, there, first, &first_mark);
    ck_assert_str_eq(keys_get(there, "a"), "0");
    ck_assert_ptr_null(keys_get(there, "b"));
    ck_assert_uint_eq(pass_keys(here, there, first, &first_mark), 0);
    pass_keys(here, there, both, &both_mark);
    ck_assert_str_eq(keys_get(there, "b"), "1");
    keys_retire(here, both_mark);
    ck_assert_uint_eq(pass_keys(here, there, both, &(uint64_t){0}), 0);
    keys_destroy(here);
    keys_destroy(there);
    roster_clear(&job.roster);
}
END_TEST

void add_archive_tests(TCase *tests)
{
    tcase_add_test(tests, every_key_is_found_as_the_archive_grows);
    tcase_add_test(tests, the_latest_value_wins);
    tcase_add_test(tests, more_can_be_read_than_stays_expanded);
    tcase_add_test(tests, a_segment_that_is_cut_short_is_refused);
    tcase_add_test(tests, keys_cross_a_barrier_without_the_presets);
    tcase_add_test(tests, each_group_gets_its_members_keys_once);
}
