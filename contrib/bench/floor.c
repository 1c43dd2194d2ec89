/* floor AGENT HOST,HOST,... PROGRAM
 *
 * The least that a launcher can do: on each host, start a process that runs PROGRAM and waits for
 * it. There is no connection, no input or output, and no library but libc.
 */
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static int start(char *const *argv)
{
    return posix_spawnp(&(pid_t){0}, argv[0], NULL, NULL, argv, environ) != 0;
}

int main(int argc, char **argv)
{
    char command[4096];
    snprintf(command, sizeof command, "exec '%s' '%s'", argv[0], argv[argc - 1]);
    int failures = argc == 2 ? start(argv + 1) : argc != 4;
    for (char *host; argc == 4 && (host = strsep(&argv[2], ","));)
        failures += start((char *[]){argv[1], host, command, NULL});
    for (int status; wait(&status) > 0;)
        failures += status != 0;
    return failures > 0;
}
