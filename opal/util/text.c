#include "opal/util/text.h"

#include <ctype.h>
#include <errno.h>
#include <signal.h>
#include <strings.h>
#include <sys/wait.h>

FILE *draft_open(draft_t *draft)
{
    draft->stream = open_memstream(&draft->text, &draft->length);
    if (!draft->stream)
        out_of_memory();
    return draft->stream;
}

char *draft_close(draft_t *draft)
{
    if (fclose(draft->stream) != 0)
        out_of_memory();
    return draft->text;
}

char *expand_fields(const char *pattern, field_fn *print, const void *context)
{
    draft_t draft;
    FILE *out = draft_open(&draft);
    for (; *pattern; pattern++) {
        if (*pattern != '%' || !pattern[1])
            fputc(*pattern, out);
        else if (*++pattern == '%')
            fputc('%', out);
        else if (!print(out, *pattern, context))
            fprintf(out, "%%%c", *pattern);
    }
    return draft_close(&draft);
}

char *trim(char *text)
{
    while (isspace((unsigned char) *text))
        text++;
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char) text[length - 1]))
        text[--length] = '\0';
    return text;
}

bool parse_integer(const char *text, int64_t min, int64_t max, int64_t *value)
{
    char *end;
    errno = 0;
    long long number = strtoll(text, &end, 10);
    if (errno || end == text || *end || number < min || number > max)
        return false;
    *value = number;
    return true;
}

bool parse_count(const char *text, uint32_t min, uint32_t max, uint32_t *value)
{
    int64_t number;
    if (!parse_integer(text, min, max, &number))
        return false;
    *value = (uint32_t) number;
    return true;
}

bool parse_bool(const char *text, bool *value)
{
    static const char *const words[][2] = {
        {"false", "true"}, {"0", "1"}, {"no", "yes"}, {"off", "on"}, {"disabled", "enabled"}};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        for (int truth = 0; truth < 2; truth++) {
            if (strcasecmp(text, words[i][truth]) == 0) {
                *value = truth;
                return true;
            }
        }
    }
    return false;
}

bool parse_seconds(const char *text, double *value)
{
    char *end;
    double seconds = strtod(text, &end);
    if (end == text || (*end && !same_text(end, "s")) || !(seconds >= 0 && seconds <= 1e9))
        return false;
    *value = seconds;
    return true;
}

enum { LONGEST_SUGGESTION = 63 };

/* Insertions, deletions, replacements and swaps of neighbours count one each. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    uint8_t cost[LONGEST_SUGGESTION + 1][LONGEST_SUGGESTION + 1] = {{0}};
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = (uint8_t) (i + j);
                continue;
            }
            int best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = MIN(best, cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (uint8_t) best;
        }
    }
    return cost[a_length][b_length];
}

void suggestion_consider(suggestion_t *suggestion, const char *candidate)
{
    size_t length = strlen(suggestion->word), candidate_length = strlen(candidate);
    size_t tolerated = length < 3 ? 0 : length < 6 ? 1 : 2;
    size_t longer = MAX(length, candidate_length);
    if (longer > LONGEST_SUGGESTION || longer - MIN(length, candidate_length) > tolerated)
        return;
    size_t distance = edit_distance(suggestion->word, length, candidate, candidate_length);
    if (distance <= tolerated && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}

/* Copies one word to `word`, and returns what follows it, or NULL if a quote is left open. */
static const char *read_word(const char *text, char *word)
{
    char quote = 0;
    for (; *text && (quote || !isspace((unsigned char) *text)); text++) {
        bool escapes =
            *text == '\\' && text[1] && quote != '\'' && (!quote || strchr("\"\\", text[1]));
        if (escapes)
            *word++ = *++text;
        else if (*text == quote)
            quote = 0;
        else if (!quote && strchr("'\"", *text))
            quote = *text;
        else
            *word++ = *text;
    }
    *word = '\0';
    return quote ? NULL : text;
}

bool split_words(const char *text, strv_t *words)
{
    char *word = xmalloc(strlen(text) + 1);
    while (text) {
        while (isspace((unsigned char) *text))
            text++;
        if (!*text || *text == '#')
            break;
        text = read_word(text, word);
        strv_add(words, word);
    }
    free(word);
    return text != NULL;
}

char *shell_quote(const char *word)
{
    draft_t draft;
    FILE *out = draft_open(&draft);
    fputc('\'', out);
    for (; *word; word++) {
        if (strchr("'!\\", *word))
            fprintf(out, "'\\%c'", *word);
        else
            fputc(*word, out);
    }
    fputc('\'', out);
    return draft_close(&draft);
}

const char *signal_name(int number)
{
#define NAME(signal) [signal] = #signal
    static const char *const names[] = {
        NAME(SIGHUP),    NAME(SIGINT),  NAME(SIGQUIT),  NAME(SIGILL),  NAME(SIGTRAP),
        NAME(SIGABRT),   NAME(SIGBUS),  NAME(SIGFPE),   NAME(SIGKILL), NAME(SIGUSR1),
        NAME(SIGSEGV),   NAME(SIGUSR2), NAME(SIGPIPE),  NAME(SIGALRM), NAME(SIGTERM),
        NAME(SIGSTKFLT), NAME(SIGCHLD), NAME(SIGCONT),  NAME(SIGSTOP), NAME(SIGTSTP),
        NAME(SIGTTIN),   NAME(SIGTTOU), NAME(SIGURG),   NAME(SIGXCPU), NAME(SIGXFSZ),
        NAME(SIGVTALRM), NAME(SIGPROF), NAME(SIGWINCH), NAME(SIGPOLL), NAME(SIGPWR),
        NAME(SIGSYS)};
#undef NAME
    static char text[32];
    if (number > 0 && (size_t) number < COUNT_OF(names) && names[number])
        return names[number];
    snprintf(text, sizeof text, "signal %d", number);
    return text;
}

const char *describe_wait_status(int wait_status)
{
    static char text[64];
    if (WIFSIGNALED(wait_status))
        snprintf(text, sizeof text, "was killed by %s", signal_name(WTERMSIG(wait_status)));
    else
        snprintf(text, sizeof text, "exited with status %d", WEXITSTATUS(wait_status));
    return text;
}

char *lower_case(char *text)
{
    for (char *at = text; *at; at++)
        *at = (char) tolower((unsigned char) *at);
    return text;
}

char *mask_controls(char *text)
{
    for (unsigned char *at = (unsigned char *) text; *at; at++) {
        if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] <= 0x9f) /* U+0080 to U+009F */
            at[0] = at[1] = '?';
        else if (iscntrl(*at) && *at != '\n' && *at != '\t')
            *at = '?';
    }
    return text;
}
