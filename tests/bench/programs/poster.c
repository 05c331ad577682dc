/* Enqueues jobs BENCH_FIRST up to BENCH_END through the API on loopback port BENCH_PORT, with the token BENCH_TOKEN.
 * Each of BENCH_CONNECTIONS connections has one request out at a time. It shares the worker's cores, so it does little
 * more for each than one write and one read. It prints how many microseconds it took. */
#include <netinet/in.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "tally.h"

#define CONNECTIONS_MAX 1024
#define BODY_SIZE 200

struct line {
    int socket;
    size_t size;
    char reply[2048];
};

static void post(const struct line *line, int64_t job, const char *token)
{
    char request[1024];
    int size = snprintf(request, sizeof request,
                        "POST /api/jobs/job?id=%lld&tenant=t%d HTTP/1.1\r\nHost: 127.0.0.1\r\n"
                        "Authorization: Bearer %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
                        "{\"n\":\"%0*lld\"}",
                        (long long)job, (int)(job % 100), token, BODY_SIZE, BODY_SIZE - 8, (long long)job);
    require(write(line->socket, request, (size_t)size) == size, "write a request");
}

/* Returns whether the whole reply has come. Its body is one line of JSON. */
static int hear(struct line *line)
{
    ssize_t size = read(line->socket, line->reply + line->size, sizeof line->reply - 1 - line->size);
    require(size > 0, "read a reply");
    line->size += (size_t)size;
    line->reply[line->size] = '\0';
    if (line->size < 2 || strcmp(line->reply + line->size - 2, "}\n") != 0)
        return 0;
    require(strncmp(line->reply, "HTTP/1.1 202 ", 13) == 0, line->reply);
    line->size = 0;
    return 1;
}

int main(void)
{
    static struct line lines[CONNECTIONS_MAX];
    static struct epoll_event events[CONNECTIONS_MAX];
    const char *token = setting("BENCH_TOKEN");
    int64_t next = setting_number("BENCH_FIRST"), end = setting_number("BENCH_END"), owed = end - next;
    int64_t connections = setting_number("BENCH_CONNECTIONS"), began_us = now_us();
    const struct sockaddr_in address = {.sin_family = AF_INET,
                                        .sin_port = htons((uint16_t)setting_number("BENCH_PORT")),
                                        .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int poller = epoll_create1(EPOLL_CLOEXEC);
    require(connections <= CONNECTIONS_MAX, "fewer connections");
    for (struct line *line = lines; line < lines + connections && next < end; line++) {
        line->socket = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
        require(connect(line->socket, (const struct sockaddr *)&address, sizeof address) == 0, "connect");
        epoll_ctl(poller, EPOLL_CTL_ADD, line->socket, &(struct epoll_event){EPOLLIN, {.ptr = line}});
        post(line, next++, token);
    }
    while (owed > 0) {
        int ready = epoll_wait(poller, events, CONNECTIONS_MAX, -1);
        for (int i = 0; i < ready; i++) {
            if (!hear(events[i].data.ptr))
                continue;
            owed--;
            if (next < end)
                post(events[i].data.ptr, next++, token);
        }
    }
    printf("%lld\n", (long long)(now_us() - began_us));
    return 0;
}
