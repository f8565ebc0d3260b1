#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/feedback.h"
#include "cli/server/cache.h"

static bool list_arguments(TextList *list, const Server *server, const Invocation *invocation,
                           const char *search_path) {
    const int threads = invocation->options->read.threads;
    char workers[64] = "";
    if (threads)
        snprintf(workers, sizeof workers, " --max_parallel_workers_per_gather=%d", threads - 1);
    const bool interactive = !invocation->scripts.count && isatty(STDIN_FILENO);
    bool listed = text_list_add(list, "%s/psql", server->cluster.bindir) &&
                  text_list_add(list, "--dbname=%s options='--search_path=%s%s'", server->conninfo,
                                search_path, workers) &&
                  (interactive ||
                   (text_list_add(list, "--no-psqlrc") && text_list_add(list, "--set=ON_ERROR_STOP=1"))) &&
                  (!invocation->csv || (text_list_add(list, "--csv") && text_list_add(list, "--quiet")));
    for (size_t i = 0; listed && i < invocation->scripts.count; i++)
        listed = text_list_add(list, "%s", invocation->scripts.items[i]);
    return listed;
}

static bool run_psql(const Server *server, char *const *arguments, Error *error) {
    feedback_restore_signals();
    const pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        fcntl(server->cluster.folder, F_SETFD, 0);
        execv(arguments[0], arguments);
        dprintf(STDERR_FILENO, "selion: cannot run %s: %m\n", arguments[0]);
        _exit(EXIT_FAILURE);
    }
    /* Ctrl-C is psql's, to cancel a query with. */
    signal(SIGINT, SIG_IGN);
    int status;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return fail_errno(error, "cannot run psql");
    /* psql has said what went wrong. */
    return status == 0 || fail(error, EIO, "%s", "");
}

bool run_sql(const Invocation *invocation, Error *error) {
    Server server;
    char *search_path = server_join(&server, error) ? cache_provide(&server, invocation, error) : NULL;
    TextList arguments = {0};
    const bool succeeded =
        search_path && feedback_finish(error) && feedback_poll(NULL, error) &&
        (list_arguments(&arguments, &server, invocation, search_path) || fail_memory(error)) &&
        run_psql(&server, arguments.items, error);
    text_list_free(&arguments);
    free(search_path);
    server_leave(&server);
    return succeeded;
}
