#include "orte/mca/plm/slurm/no_kill.h"

#include <unistd.h>

#include "opal/sys/files.h"
#include "opal/util/text.h"

/* An option such as -N may have its value in the next word. */
static bool may_take_value(const char *word)
{
    return *word == '-' && (word[1] == '-' ? !strchr(word, '=') : strlen(word) == 2);
}

/* The line's first word is passed over, and so are the arguments of the program that it runs. */
static bool line_has_option(const char *text)
{
    char *line = xstrndup(text, strcspn(text, "\r\n"));
    strv_t words = {0};
    split_words(line, &words);
    bool has = false;
    for (size_t i = 1;
         i < words.count && (*words.items[i] == '-' || may_take_value(words.items[i - 1])); i++)
        has |= same_text(words.items[i], "--no-kill") || same_text(words.items[i], "-k");
    strv_clear(&words);
    free(line);
    return has;
}

static bool follows_any(const char *text, const char *key)
{
    for (; text && (text = strstr(text, key)); text++)
        if (line_has_option(text + strlen(key) - 1))
            return true;
    return false;
}

static bool is_salloc_with_option(pid_t pid)
{
    size_t size;
    char *command = proc_file_read(pid, "cmdline", &size);
    bool is_salloc = command && same_text(basename(command), "salloc");
    for (size_t i = 0; is_salloc && i < size; i++)
        command[i] = (char) (command[i] ? command[i] : ' ');
    bool has = is_salloc && line_has_option(command);
    free(command);
    return has;
}

bool slurm_has_no_kill(const char *job, const char *script, pid_t submitter)
{
    static const char *const variables[] = {"SBATCH_NO_KILL", "SALLOC_NO_KILL", "SLURM_NO_KILL"};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *value = getenv(variables[i]);
        if (value && !same_text(value, "off") && !same_text(value, "no"))
            return true;
    }
    for (pid_t pid = submitter; pid > 1; pid = proc_status_read(pid).parent)
        if (is_salloc_with_option(pid))
            return true;
    return follows_any(job, "SubmitLine=") || follows_any(script, "\n#SBATCH");
}
