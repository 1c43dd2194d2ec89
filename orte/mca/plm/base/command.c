#include "orte/mca/plm/base/command.h"

#include "opal/mca/params.h"
#include "opal/util/text.h"
#include "orte/mca/plm/base/bootstrap.h"

#define WORD_BREAKS " \t;&|"

/* Where the last word starts that names this program, bare or by a path; or NULL. */
static const char *find_program(const char *text, const char *name)
{
    const char *found = NULL;
    for (const char *word = text; *(word += strspn(word, WORD_BREAKS));
         word += strcspn(word, WORD_BREAKS)) {
        char *copy = xstrndup(word, strcspn(word, WORD_BREAKS));
        found = same_text(basename(copy), name) ? word : found;
        free(copy);
    }
    return found;
}

static const char *find_open_mpis_daemon(const char *text)
{
    return find_program(text, "orted") ? find_program(text, "orted") : find_program(text, "prted");
}

/* Open MPI's default, which a site's files may repeat, is the bare name of its daemon. */
bool daemon_command_has_wrapper(const fleet_t *fleet)
{
    static const char *const daemons[] = {"orted", "prted", "rollcalld", NULL};
    strv_t words = strv_split(fleet->params.plm_launch_agent, WORD_BREAKS);
    bool has = words.count > 1 ||
               (words.count == 1 && !env_entry_matches_any(basename(words.items[0]), daemons));
    strv_clear(&words);
    return has;
}

bool daemon_command_check(const fleet_t *fleet, problem_t *problem)
{
    const char *theirs = find_open_mpis_daemon(fleet->params.plm_launch_agent);
    return !theirs || strcspn(theirs, WORD_BREAKS) == strlen("orted") ||
           refuse(problem,
                  "--launch-agent names %.*s, which would start Open MPI's daemon; leave it out, "
                  "or name a script that ends with exec \"$@\"",
                  (int) strcspn(theirs, WORD_BREAKS), theirs);
}

/* plm_launch_agent is a shell command. Our daemon replaces orted or prted in it, or else is
 * appended. */
static void add_wrapper(strv_t *words, const char *text)
{
    const char *theirs = find_open_mpis_daemon(text);
    strv_add(words, "/bin/sh");
    strv_add(words, "-c");
    strv_addf(words, "%.*s \"$@\"%s", (int) (theirs ? (size_t) (theirs - text) : strlen(text)),
              text, theirs ? theirs + strlen("orted") : "");
    strv_add(words, "sh");
}

static void add_daemon(strv_t *words, const fleet_t *fleet)
{
    if (*fleet->params.plm_daemon_path && !fleet->daemons.are_tasks) {
        /* The login shell may be csh or fish, so the choice is left to sh. */
        strv_add(words, "/bin/sh");
        strv_add(words, "-c");
        strv_add(words, "a=$1 b=$2; shift 2; for d in \"$a\" \"$b\"; do test -f \"$d\" && test -x "
                        "\"$d\" && exec \"$d\" \"$@\"; done; "
                        "echo \"neither $a nor $b is a program\" >&2; exit 127");
        strv_add(words, "sh");
        strv_add(words, fleet->params.plm_daemon_path);
    }
    strv_add(words, fleet->daemon_path);
}

strv_t daemon_command_words(const fleet_t *fleet, const char *bootstrap_file)
{
    strv_t words = {0};
    const char *wrapper = fleet->params.plm_launch_agent;
    if (*wrapper)
        add_wrapper(&words, wrapper);
    if (!find_program(wrapper, "rollcalld"))
        add_daemon(&words, fleet);
    if (bootstrap_file)
        strv_addf(&words, "--" BOOTSTRAP_OPTION "=%s", bootstrap_file);
    return words;
}

char *daemon_command_for_shell(strv_t *words)
{
    strv_t quoted = {0};
    strv_add(&quoted, "exec");
    for (size_t i = 0; i < words->count; i++)
        strv_take(&quoted, shell_quote(words->items[i]));
    char *command = strv_join(&quoted, " ");
    strv_clear(&quoted);
    strv_clear(words);
    return command;
}
