/* --output fold and --output-from, without a console. */
#include "orte/iof/fold.h"
#include "orte/sim/random.h"
#include "test/unit/suites.h"

#include <math.h>

enum { MOST_RANKS = 8, JOBS = 2, PLENTY = 64 << 20 };
#define DELAY 1.0

static void record_text(void *out, const folded_line_t *line)
{
    phrase_t ranks = phrase_take(ids_compress_all(line->ranks.items, line->ranks.count));
    fprintf(out, "[%s] %.*s", ranks.text, (int) line->text.size, line->text.data);
}

/* Three ranks. A word of the script is a rank and what it writes, with "." for a newline. In the
 * result, "|" is where the delay runs out. */
static const struct {
    const char *script, *printed;
} examples[] = {
    {"0a. 2a. 1a.", "[0-2] a\n|"},
    {"0a. 2a.", "|[0,2] a\n"},
    {"0x.a. 1y.a. 2z.a.", "[0] x\n[1] y\n[2] z\n[0-2] a\n|"},
    {"0a.c. 1a.b.c.", "|[0-1] a\n[1] b\n[0-1] c\n"},
    {"0a.a. 1a. 2a.a.", "[0-2] a\n|[0,2] a\n"},
    {"0a.b.a. 1x.a.b.a.", "|[1] x\n[0-1] a\n[0-1] b\n[0-1] a\n"},
    {"0a.b. 1b.a.", "|[0] a\n[0-1] b\n[1] a\n"},
    {"0x. 1y. 0z.", "|[0] x\n[1] y\n[0] z\n"},
    {"0a 1ab. 0b. 2ab.", "[0-2] ab\n|"},
    {"0a 1a 2a 0b. 1b. 2b.", "[0-2] a[0-2] b\n|"},
    {"1a", "|[1] a"},
};

START_TEST(lines_are_folded_as_far_as_their_order_allows)
{
    draft_t draft;
    FILE *out = draft_open(&draft);
    fold_t *fold = fold_create(&(fold_settings_t){
        .delay = DELAY, .most_bytes = PLENTY, .print = record_text, .context = out});
    strv_t words = strv_split(examples[_i].script, " ");
    for (size_t i = 0; i < words.count; i++) {
        for (char *dot; (dot = strchr(words.items[i], '.'));)
            *dot = '\n';
        origin_t origin = {.rank = (uint32_t) (*words.items[i] - '0'), .shown_ranks = 3};
        fold_add(fold, &origin, span_of_text(words.items[i] + 1), 0);
    }
    ck_assert(fold_print_due(fold, DELAY / 2) >= DELAY);
    fputc('|', out);
    ck_assert(isinf(fold_print_due(fold, DELAY)));
    assert_text(draft_close(&draft), examples[_i].printed);
    strv_clear(&words);
    fold_destroy(fold);
}
END_TEST

/* What one rank has written to one stream, and how much of that has been printed. */
typedef struct {
    char bytes[4096];
    double written_at[4096];
    size_t written, printed;
} ledger_t;

static ledger_t ledgers[JOBS][STREAMS][MOST_RANKS];

static void check_against_ledgers(void *context, const folded_line_t *line)
{
    ck_assert_uint_gt(line->ranks.count, 0);
    ck_assert_ptr_null(memchr(line->text.data, '\n', line->text.size - 1));
    for (size_t i = 0; i < line->ranks.count; i++) {
        ledger_t *ledger = &ledgers[line->job_number - 1][line->stream][line->ranks.items[i]];
        ck_assert_uint_le(ledger->printed + line->text.size, ledger->written);
        ck_assert_mem_eq(ledger->bytes + ledger->printed, line->text.data, line->text.size);
        ledger->printed += line->text.size;
    }
}

static bool is_any_overdue(double now)
{
    for (size_t job = 0; job < JOBS; job++)
        for (size_t stream = 0; stream < STREAMS; stream++)
            for (const ledger_t *own = ledgers[job][stream];
                 own < ledgers[job][stream] + MOST_RANKS; own++)
                if (own->printed < own->written && own->written_at[own->printed] + DELAY <= now)
                    return true;
    return false;
}

static void write_at_random(fold_t *fold, uint64_t *random, uint32_t size, double now)
{
    origin_t origin = {.job_number = 1 + (random_below(random, 8) == 0),
                       .stream = random_below(random, 8) == 0 ? STREAM_STDERR : STREAM_STDOUT,
                       .rank = random_below(random, size),
                       .shown_ranks = size};
    ledger_t *ledger = &ledgers[origin.job_number - 1][origin.stream][origin.rank];
    span_t piece = {.data = (uint8_t *) ledger->bytes + ledger->written,
                    .size = random_below(random, 9)};
    for (size_t i = 0; i < piece.size; i++) {
        ledger->written_at[ledger->written] = now;
        ledger->bytes[ledger->written++] = "\n\n\naab"[random_below(random, 6)];
    }
    fold_add(fold, &origin, piece, now);
}

/* So few letters make equal lines, repeats and conflicting orders common. */
START_TEST(every_byte_is_printed_once_in_order_and_in_time)
{
    for (uint64_t seed = 0; seed < 20; seed++) {
        uint64_t random = 20 * (uint64_t) _i + seed;
        uint32_t size = 1 + random_below(&random, MOST_RANKS);
        size_t most_bytes = seed % 2 ? PLENTY : random_below(&random, 20000);
        fold_t *fold = fold_create(&(fold_settings_t){
            .delay = DELAY, .most_bytes = most_bytes, .print = check_against_ledgers});
        memset(ledgers, 0, sizeof ledgers);
        double now = 0;
        for (unsigned step = 0; step < 300; step++) {
            write_at_random(fold, &random, size, now);
            ck_assert_uint_le(fold_held_bytes(fold), most_bytes);
            now += random_fraction(&random) * DELAY / 20;
            ck_assert(fold_print_due(fold, now) > now && !is_any_overdue(now));
        }
        fold_print_due(fold, INFINITY);
        ck_assert(!is_any_overdue(INFINITY) && fold_held_bytes(fold) == 0);
        fold_destroy(fold);
    }
}
END_TEST

static void count_line(void *count, const folded_line_t *line)
{
    ++*(size_t *) count;
}

/* Work that grew with the square of the ranks would run into Check's time limit. */
START_TEST(a_common_line_is_folded_behind_100000_different_ones)
{
    enum { RANKS = 100000 };
    size_t count = 0;
    fold_t *fold = fold_create(&(fold_settings_t){
        .delay = DELAY, .most_bytes = PLENTY, .print = count_line, .context = &count});
    for (uint32_t rank = 0; rank < RANKS; rank++) {
        char text[32];
        snprintf(text, sizeof text, "I am %u\ndone\n", rank);
        fold_add(fold, &(origin_t){.rank = rank, .shown_ranks = RANKS}, span_of_text(text), 0);
    }
    ck_assert_uint_eq(count, RANKS + 1);
    fold_destroy(fold);
}
END_TEST

START_TEST(a_list_of_ranks_is_sorted_and_merged)
{
    static const char *const bad[] = {"",   ",",   "1,",    "a",          "-1",
                                      "1-", "3-2", "1-2-3", "99999999999"};
    rank_ranges_t ranges = {0};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        ck_assert_msg(!rank_ranges_parse(bad[i], &ranges), "\"%s\" was accepted", bad[i]);
    ck_assert(rank_ranges_parse("6-7,0,4-6,5", &ranges));
    ck_assert_uint_eq(rank_ranges_count_ranks(&ranges), 5);
    for (uint32_t rank = 0; rank < 9; rank++)
        ck_assert(rank_ranges_contain(&ranges, rank) == (rank == 0 || (rank >= 4 && rank <= 7)));
    free(ranges.items);
}
END_TEST

void add_fold_tests(TCase *tests)
{
    tcase_add_loop_test(tests, lines_are_folded_as_far_as_their_order_allows, 0,
                        COUNT_OF(examples));
    tcase_add_loop_test(tests, every_byte_is_printed_once_in_order_and_in_time, 0, 10);
    tcase_add_test(tests, a_common_line_is_folded_behind_100000_different_ones);
    tcase_add_test(tests, a_list_of_ranks_is_sorted_and_merged);
}
