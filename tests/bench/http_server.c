/* The far end of the HTTP benchmarks: answers every request with 204 over kept connections, as cheaply as it can.
 * Usage: http_server PORT. On SIGTERM it prints how many requests it had, and the seconds from the first to the last.
 */
#include <arpa/inet.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <time.h>
#include <unistd.h>

#define REQUEST_MAX 16384

struct peer {
    int fd;
    size_t size;
    char request[REQUEST_MAX + 1];
};

static long requests;
static struct timespec first, last;

/* A client sends no request until the last was answered. Returns 0 when the connection is over. */
static int serve(struct peer *peer)
{
    ssize_t got = read(peer->fd, peer->request + peer->size, REQUEST_MAX - peer->size);
    if (got <= 0)
        return 0;
    peer->size += (size_t)got;
    peer->request[peer->size] = '\0';
    const char *body = strstr(peer->request, "\r\n\r\n"), *length = strstr(peer->request, "\r\nContent-Length:");
    size_t body_size = length != NULL ? strtoul(strchr(length, ':') + 1, NULL, 10) : 0;
    if (body == NULL || peer->size < (size_t)(body + 4 - peer->request) + body_size)
        return 1;
    peer->size = 0;
    clock_gettime(CLOCK_MONOTONIC, &last);
    if (requests++ == 0)
        first = last;
    static const char reply[] = "HTTP/1.1 204 No Content\r\n\r\n";
    return send(peer->fd, reply, sizeof reply - 1, MSG_NOSIGNAL) > 0;
}

static void watch(int poller, int fd)
{
    struct peer *peer = calloc(1, sizeof *peer);
    if (peer == NULL || fd < 0)
        abort();
    peer->fd = fd;
    epoll_ctl(poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN, .data.ptr = peer});
} /* NOLINT(clang-analyzer-unix.Malloc): the kernel holds the pointer. */

int main(int argc, char **argv)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)(argc == 2 ? strtol(argv[1], NULL, 10) : 0)),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int listener = socket(AF_INET, SOCK_STREAM, 0), poller = epoll_create1(0);
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (argc != 2 || bind(listener, (struct sockaddr *)&address, sizeof address) != 0 || listen(listener, 4096) != 0) {
        fputs("Usage: http_server PORT, which must be free.\n", stderr);
        return 2;
    }
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    int stop = signalfd(-1, &signals, 0);
    watch(poller, listener);
    watch(poller, stop);

    for (;;) {
        struct epoll_event events[256];
        for (int i = 0, count = epoll_wait(poller, events, 256, -1); i < count; i++) {
            struct peer *peer = events[i].data.ptr;
            if (peer->fd == stop) {
                double seconds = (double)(last.tv_sec - first.tv_sec) + (double)(last.tv_nsec - first.tv_nsec) / 1e9;
                printf("{\"requests\": %ld, \"seconds\": %.6f}\n", requests, seconds);
                return 0;
            }
            if (peer->fd == listener) {
                watch(poller, accept(listener, NULL, NULL));
            } else if (!serve(peer)) {
                close(peer->fd);
                free(peer);
            }
        }
    }
}
