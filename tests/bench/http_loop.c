/* What the HTTP handler is measured against: libcurl's multi socket API with reused handles, and nothing else.
 * Usage: http_loop URL COUNT AT_ONCE [headers]. Each request is a POST of 200 bytes; with `headers`, it also has those
 * that penstock sends, which libcurl is slow to write out. Exits 1 unless every reply is 204. */
#include <curl/curl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>

static int poller;
static long timeout_ms = -1;

static int watch(CURL *easy, curl_socket_t fd, int what, void *multi, void *known)
{
    (void)easy;
    struct epoll_event event = {.data.fd = fd};
    if (what == CURL_POLL_REMOVE)
        return epoll_ctl(poller, EPOLL_CTL_DEL, fd, NULL);
    if (what != CURL_POLL_OUT)
        event.events |= EPOLLIN;
    if (what != CURL_POLL_IN)
        event.events |= EPOLLOUT;
    curl_multi_assign(multi, fd, multi);
    return epoll_ctl(poller, known != NULL ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, fd, &event);
}

static int note_timeout(CURLM *multi, long ms, void *user)
{
    (void)multi;
    (void)user;
    timeout_ms = ms;
    return 0;
}

static void turn(CURLM *multi)
{
    struct epoll_event events[256];
    int running, count = epoll_wait(poller, events, 256, (int)timeout_ms);
    if (count == 0 || timeout_ms == 0)
        curl_multi_socket_action(multi, CURL_SOCKET_TIMEOUT, 0, &running);
    for (int i = 0; i < count; i++)
        curl_multi_socket_action(multi, events[i].data.fd,
                                 events[i].events & EPOLLOUT ? CURL_CSELECT_OUT : CURL_CSELECT_IN, &running);
}

static struct curl_slist *job_headers(void)
{
    static const char *const lines[] = {
        "Idempotency-Key: 2e2278af252f753a46e1de8ecc2d607a",
        "Penstock-Job: charge",
        "Penstock-Id: order-123456",
        "Penstock-Tenant: acme",
        "Penstock-Topic: charges",
        "Penstock-Partition: 0",
        "Penstock-Offset: 123456",
        "Penstock-Timestamp: 1700000000000",
        "Penstock-Attempt: 1",
        "Penstock-First-Attempt: 2023-11-14T22:13:20.123Z",
        "Penstock-Attempt-Deadline: 2023-11-14T22:13:40.123Z",
        "Penstock-Header-id: order-123456",
        "Penstock-Header-tenant: acme",
        "Content-Type: application/octet-stream",
        "User-Agent: penstock/0.1.0",
    };
    struct curl_slist *list = NULL;
    for (size_t i = 0; i < sizeof lines / sizeof lines[0]; i++)
        list = curl_slist_append(list, lines[i]);
    return list;
}

int main(int argc, char **argv)
{
    if (argc != 4 && argc != 5) {
        fputs("Usage: http_loop URL COUNT AT_ONCE [headers]\n", stderr);
        return 2;
    }
    long count = strtol(argv[2], NULL, 10), at_once = strtol(argv[3], NULL, 10), started = 0;
    static const char body[200];
    struct curl_slist *headers = argc == 5 ? job_headers() : NULL;
    poller = epoll_create1(0);
    CURLM *multi = curl_multi_init();
    curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, watch);
    curl_multi_setopt(multi, CURLMOPT_SOCKETDATA, multi);
    curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, note_timeout);
    for (; started < at_once && started < count; started++) {
        CURL *easy = curl_easy_init();
        curl_easy_setopt(easy, CURLOPT_URL, argv[1]);
        curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers);
        curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE, (long)sizeof body);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, body);
        curl_multi_add_handle(multi, easy);
    }
    for (long finished = 0; finished < count;) {
        turn(multi);
        int left;
        for (CURLMsg *message; (message = curl_multi_info_read(multi, &left)) != NULL; finished++) {
            CURL *easy = message->easy_handle;
            long status = 0;
            curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &status);
            if (status != 204)
                return 1;
            curl_multi_remove_handle(multi, easy);
            if (started++ < count)
                curl_multi_add_handle(multi, easy);
        }
    }
    return 0;
}
