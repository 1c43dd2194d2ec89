#include <getopt.h>

#include "opal/util/text.h"
#include "orte/libraries/site_files.h"
#include "orte/runtime/settings.h"
#include "orte/tools/rollcall/commands.h"

enum { MOST_FLAGS = 32, FIRST_FLAG = 256 /* above every letter that getopt may return */ };

static bool is_mca(const char *word)
{
    return same_text(word, "--mca") || same_text(word, "-mca");
}

/* getopt accepts abbreviations, and reads mpirun's -np as two letters. So getopt starts afresh at
 * each word, and a match counts only if the word spells the name out. */
bool take_flags(char **words, const flag_t *flags, const char *usage, problem_t *problem)
{
    struct option known[MOST_FLAGS + 1] = {0};
    for (int i = 0; i < MOST_FLAGS && flags[i].name; i++)
        known[i] = (struct option){
            .name = flags[i].name + 2, .has_arg = !flags[i].is_switch, .val = FIRST_FLAG + i};
    for (char **kept = words; (*kept = *words);) {
        if (same_text(*words, "--help") || same_text(*words, "-h"))
            exit(fputs(usage, stdout) < 0);
        optind = opterr = 0;
        int found = getopt_long(words[1] ? 3 : 2, words - 1, "+", known, NULL);
        int i = (found == '?' ? optopt : found) - FIRST_FLAG;
        if (i < 0 || !env_entry_matches(*words, flags[i].name)) {
            for (int left = is_mca(*words) ? 3 : 1; left > 0 && *words; left--)
                *kept++ = *words++;
        } else if (found == '?') {
            return refuse(problem, "%s %s value", flags[i].name,
                          flags[i].is_switch ? "takes no" : "needs a");
        } else {
            *flags[i].value = optarg ? optarg : flags[i].name;
            words += optind - 1;
        }
    }
    return true;
}

static bool refuse_unknown(const char *word, const flag_t *flags, problem_t *problem)
{
    suggestion_t hint = {.word = word};
    for (; flags->name; flags++)
        suggestion_consider(&hint, flags->name);
    return hint.best ? refuse(problem, "unknown option %s; did you mean %s?", word, hint.best)
                     : refuse(problem, "unknown option %s; see --help", word);
}

bool read_flags(char **words, const flag_t *flags, const char *usage, const char **operands,
                size_t most, const char *const *algorithms, problem_t *problem)
{
    strv_t mca = {0}, for_ranks = {0}, site_files = site_files_find(NULL, NULL);
    bool ok = take_flags(words, flags, usage, problem);
    for (size_t count = 0; ok && *words; words++) {
        if (is_mca(*words) && words[1] && words[2]) {
            strv_addf(&mca, "%s=%s", words[1], words[2]);
            words += 2;
        } else if (**words == '-') {
            ok = is_mca(*words) ? refuse(problem, "--mca needs NAME VALUE after it")
                                : refuse_unknown(*words, flags, problem);
        } else if (count < most) {
            operands[count++] = *words;
        } else {
            ok = refuse(problem, "unexpected argument \"%s\"; see --help", *words);
        }
    }
    if (algorithms && *algorithms) /* a component's file declares parameters too */
        strv_addf(&mca, "grpcomm=%s", *algorithms);
    ok = ok && settings_load(&mca, &site_files, &for_ranks, problem);
    strv_clear(&site_files);
    strv_clear(&mca);
    strv_clear(&for_ranks);
    return ok;
}
