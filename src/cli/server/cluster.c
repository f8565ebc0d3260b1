#include "cli/server/cluster.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <grp.h>
#include <inttypes.h>
#include <limits.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

enum { FOLDER_DESCRIPTOR = 3, LOCK_DESCRIPTOR = 4, LOG_TAIL = 600 };

static const char *get_setting(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* Takes over the folder's name. */
static bool try_extension(Cluster *cluster, char *folder) {
    char *path = folder ? text_format("%s/pg_bindir", folder) : NULL;
    FILE *file = path ? fopen(path, "re") : NULL;
    free(path);
    char line[PATH_MAX];
    if (file && fgets(line, sizeof line, file))
        cluster->bindir = strndup(line, strcspn(line, "\n"));
    if (file)
        fclose(file);
    if (cluster->bindir)
        cluster->extension = folder;
    else
        free(folder);
    return cluster->bindir != NULL;
}

static bool find_extension(Cluster *cluster, Error *error) {
    const char *given = get_setting("SELION_EXTENSION_DIR");
    if (given)
        return try_extension(cluster, strdup(given)) ||
               fail(error, ENOENT, "SELION_EXTENSION_DIR: %s does not hold the built extension", given);
    char program[PATH_MAX];
    if (!realpath("/proc/self/exe", program))
        return fail_errno(error, "/proc/self/exe");
    *strrchr(program, '/') = '\0';
    return try_extension(cluster, text_format("%s/extension", program)) ||
           try_extension(cluster, text_format("%s/../lib/selion/extension", program)) ||
           fail(error, ENOENT,
                "the PostgreSQL extension is not in %s/extension or %s/../lib/selion/extension; "
                "build it with 'make extension', or set SELION_EXTENSION_DIR",
                program, program);
}

/* PostgreSQL refuses to run as root. */
static bool choose_user(Cluster *cluster, Error *error) {
    cluster->user = geteuid();
    cluster->group = getegid();
    if (cluster->user != 0)
        return true;
    const struct passwd *account = getpwnam("postgres");
    if (!account && !(account = getpwnam("nobody")))
        return fail(error, ENOENT,
                    "root's private server runs as 'postgres' or 'nobody', and neither exists");
    cluster->user = account->pw_uid;
    cluster->group = account->pw_gid;
    return true;
}

static char *find_cache(Error *error) {
    const char *own = get_setting("SELION_CACHE_DIR"), *caches = get_setting("XDG_CACHE_HOME");
    const char *home = get_setting("HOME");
    const struct passwd *account = own || caches || home ? NULL : getpwuid(geteuid());
    if (account)
        home = account->pw_dir;
    if (!own && !caches && !home) {
        fail(error, ENOENT, "there is no home folder for the cache; set SELION_CACHE_DIR");
        return NULL;
    }
    char *cache = own      ? strdup(own)
                  : caches ? text_format("%s/selion", caches)
                           : text_format("%s/.cache/selion", home);
    if (!cache)
        fail_memory(error);
    return cache;
}

/* Makes a folder and its missing parents, and opens it. */
static int make_folder(int base, char *path, mode_t mode) {
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (mkdirat(base, path, mode) != 0 && errno != EEXIST) {
            *slash = '/';
            return -1;
        }
    }
    if (mkdirat(base, path, mode) != 0 && errno != EEXIST)
        return -1;
    return openat(base, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* The server trusts whoever reaches its socket, so this folder is what keeps other users out. */
static bool make_private(int folder, const char *path, Error *error) {
    struct stat status;
    if (fstat(folder, &status) != 0 || status.st_uid != geteuid())
        return fail(error, EPERM, "%s belongs to another user; set SELION_CACHE_DIR to a folder of your own",
                    path);
    return (fchmod(folder, 0700) == 0 && fstat(folder, &status) == 0 && !(status.st_mode & 077)) ||
           fail(error, EPERM, "%s cannot be closed to other users; set SELION_CACHE_DIR to a local folder",
                path);
}

static bool make_folders(Cluster *cluster, Error *error) {
    const int home = make_folder(AT_FDCWD, cluster->home, 0700);
    if (home < 0)
        return fail_errno(error, "cannot make the cache folder %s (SELION_CACHE_DIR moves it)",
                          cluster->home);
    bool made = make_private(home, cluster->home, error);
    if (made) {
        cluster->folder = make_folder(home, (char[]){"cluster"}, 0700);
        made = (cluster->folder >= 0 && fchown(cluster->folder, cluster->user, -1) == 0) ||
               fail_errno(error, "%s/cluster", cluster->home);
    }
    close(home);
    return made;
}

bool cluster_open(Cluster *cluster, Error *error) {
    *cluster = (Cluster){.folder = -1};
    if (!find_extension(cluster, error) || !choose_user(cluster, error))
        return false;
    char *cache = find_cache(error);
    if (!cache)
        return false;
    cluster->home =
        text_format("%s/server-%08" PRIx32, cache, XXH32(cluster->bindir, strlen(cluster->bindir), 0));
    free(cache);
    return cluster->home ? make_folders(cluster, error) : fail_memory(error);
}

void cluster_close(Cluster *cluster) {
    if (cluster->folder >= 0)
        close(cluster->folder);
    free(cluster->home);
    free(cluster->extension);
    free(cluster->bindir);
}

int cluster_open_file(const Cluster *cluster, const char *name, int flags, Error *error) {
    char path[NAME_MAX];
    snprintf(path, sizeof path, "../%s", name);
    const int file = openat(cluster->folder, path, flags | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0)
        error_set_errno(error, "%s/%s", cluster->home, name);
    return file;
}

static bool copy_file(int from, int to, const char *name) {
    const int source = openat(from, name, O_RDONLY | O_CLOEXEC);
    unlinkat(to, name, 0);
    const int copy = source < 0 ? -1 : openat(to, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0755);
    ssize_t sent = -1;
    while (copy >= 0 && (sent = sendfile(copy, source, NULL, INT_MAX)) > 0)
        continue;
    if (source >= 0)
        close(source);
    return copy >= 0 && close(copy) == 0 && sent == 0;
}

bool cluster_stage(const Cluster *cluster, const char *pattern, const char *folder, Error *error) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", folder);
    const mode_t mask = umask(022);
    const int to = make_folder(cluster->folder, path, 0755);
    DIR *from = to < 0 ? NULL : opendir(cluster->extension);
    bool staged = from != NULL;
    for (const struct dirent *entry; staged && (entry = readdir(from));)
        staged =
            fnmatch(pattern, entry->d_name, FNM_EXTMATCH) != 0 || copy_file(dirfd(from), to, entry->d_name);
    if (!staged)
        error_set_errno(error, "cannot copy the extension from %s to %s", cluster->extension, cluster->home);
    umask(mask);
    if (from)
        closedir(from);
    if (to >= 0)
        close(to);
    return staged;
}

static bool arrange_descriptors(int folder, int log, int lock) {
    /* First out of each other's way. */
    folder = fcntl(folder, F_DUPFD, LOCK_DESCRIPTOR + 1);
    lock = fcntl(lock, F_DUPFD, LOCK_DESCRIPTOR + 1);
    log = fcntl(log, F_DUPFD, LOCK_DESCRIPTOR + 1);
    const bool arranged = dup2(open("/dev/null", O_RDONLY), STDIN_FILENO) >= 0 &&
                          dup2(log, STDOUT_FILENO) >= 0 && dup2(log, STDERR_FILENO) >= 0 &&
                          dup2(folder, FOLDER_DESCRIPTOR) >= 0 && dup2(lock, LOCK_DESCRIPTOR) >= 0;
    closefrom(LOCK_DESCRIPTOR + 1);
    return arranged;
}

static bool become_user(const Cluster *cluster) {
    return geteuid() == cluster->user ||
           (setgroups(0, NULL) == 0 && setgid(cluster->group) == 0 && setuid(cluster->user) == 0);
}

pid_t cluster_spawn(const Cluster *cluster, char *const *arguments, int log, int lock) {
    const pid_t parent = getpid(), child = fork();
    if (child != 0)
        return child;
    char program[PATH_MAX];
    snprintf(program, sizeof program, "%s/%s", cluster->bindir, arguments[0]);
    char *named[64] = {program};
    for (size_t i = 1; arguments[i] && i + 1 < COUNT_OF(named); i++)
        named[i] = arguments[i];
    signal(SIGINT, SIG_DFL);
    umask(077);
    /* A change of user clears the signal for the parent's death, so that is set afterwards. */
    if (arrange_descriptors(cluster->folder, log, lock) && chdir("/") == 0 && become_user(cluster) &&
        prctl(PR_SET_PDEATHSIG, SIGINT) == 0 && getppid() == parent)
        execv(program, named);
    dprintf(STDERR_FILENO, "cannot run %s as user %d: %m\n", program, (int)cluster->user);
    _exit(EXIT_FAILURE);
}

bool cluster_fail(const Cluster *cluster, const char *what, Error *error) {
    char tail[LOG_TAIL + 1] = "";
    const int log = cluster_open_file(cluster, "log", O_RDONLY, error);
    if (log >= 0) {
        const off_t size = lseek(log, 0, SEEK_END);
        const ssize_t length = pread(log, tail, LOG_TAIL, MAX(0, size - LOG_TAIL));
        tail[MAX(0, length - 1)] = '\0';
        close(log);
    }
    return fail(error, EIO, "%s; %s/log ends:\n%s", what, cluster->home, tail);
}
