#include "cli/embedded_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/digest.h"

#define START_WAIT_MS 15000
#define START_POLL_MS 20

/* Not $TMPDIR: two terminals must agree on the place, and a socket's path must be short. */
static bool locate(struct embedded_folder *folder, const char *config_file)
{
    folder->lock = -1;
    char *real = realpath(config_file, NULL);
    if (real == NULL)
        return false;
    snprintf(folder->path, sizeof folder->path, "/tmp/penstock-%u-%016" PRIx64, (unsigned)geteuid(),
             digest_fast(bytes_of(real), 0));
    snprintf(folder->socket, sizeof folder->socket, "%s/redis.sock", folder->path);
    snprintf(folder->address, sizeof folder->address, "%s/kafka", folder->path);
    free(real);
    return true;
}

/* Anyone can make a folder of that name, and could then have our jobs sent to them. */
static bool is_ours(const struct embedded_folder *folder)
{
    struct stat info;
    return lstat(folder->path, &info) == 0 && S_ISDIR(info.st_mode) && info.st_uid == geteuid() &&
           (info.st_mode & (S_IRWXG | S_IRWXO)) == 0;
}

enum penstock_status embedded_folder_claim(struct embedded_folder *folder, const char *config_file,
                                           struct penstock_error *error)
{
    if (!locate(folder, config_file))
        return error_set(error, PENSTOCK_ECONFIG, "--embedded needs a file that can be read again, not a pipe");
    if (mkdir(folder->path, S_IRWXU) != 0 && errno != EEXIST)
        return error_set(error, PENSTOCK_EFAILED, "cannot make %s: %s", folder->path, strerror(errno));
    if (!is_ours(folder))
        return error_set(error, PENSTOCK_EFAILED, "%s is not a private folder of this user; remove it", folder->path);
    int file = open(folder->address, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0)
        return error_set(error, PENSTOCK_EFAILED, "cannot write %s: %s", folder->address, strerror(errno));
    if (fcntl(file, F_SETLK, &(struct flock){.l_type = F_WRLCK}) != 0 || ftruncate(file, 0) != 0) {
        close(file);
        return error_set(error, PENSTOCK_EFAILED, "`run --embedded` is already running with %s", config_file);
    }
    folder->lock = file;
    unlink(folder->socket);
    return PENSTOCK_OK;
}

enum penstock_status embedded_folder_announce(const struct embedded_folder *folder, const char *kafka,
                                              struct penstock_error *error)
{
    if (write(folder->lock, kafka, strlen(kafka)) != (ssize_t)strlen(kafka))
        return error_set(error, PENSTOCK_EFAILED, "cannot write %s: %s", folder->address, strerror(errno));
    return PENSTOCK_OK;
}

void embedded_folder_remove(struct embedded_folder *folder)
{
    if (folder->lock < 0)
        return;
    unlink(folder->socket);
    unlink(folder->address);
    rmdir(folder->path);
    close(folder->lock);
    folder->lock = -1;
}

/* Returns the supervisor's process id, or 0. One that is still starting is waited for: sending to the file's own
 * servers in the meantime would be a surprise. */
static pid_t find(const char *config_file, struct embedded_servers *servers)
{
    struct embedded_folder folder;
    int file = locate(&folder, config_file) && is_ours(&folder) ? open(folder.address, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0)
        return 0;
    *servers = (struct embedded_servers){0};
    snprintf(servers->redis, sizeof servers->redis, "unix://%s", folder.socket);
    pid_t supervisor = 0;
    for (int waited_ms = 0; supervisor == 0 && waited_ms < START_WAIT_MS; waited_ms += START_POLL_MS) {
        struct flock lock = {.l_type = F_WRLCK};
        if (fcntl(file, F_GETLK, &lock) != 0 || lock.l_type == F_UNLCK)
            break;
        if (pread(file, servers->kafka, sizeof servers->kafka - 1, 0) > 0)
            supervisor = lock.l_pid;
        else
            usleep(START_POLL_MS * 1000);
    }
    close(file);
    return supervisor;
}

static bool use(struct config_source *source, const struct embedded_servers *servers)
{
    source->embedded_kafka = servers->kafka;
    source->embedded_redis = servers->redis;
    return true;
}

bool embedded_find(struct config_source *source, struct embedded_servers *servers)
{
    return find(source->file, servers) != 0 && use(source, servers);
}

bool embedded_inherit(struct config_source *source, struct embedded_servers *servers)
{
    pid_t supervisor = find(source->file, servers);
    return supervisor != 0 && supervisor == getppid() && use(source, servers);
}
