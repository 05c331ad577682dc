/* BENCH_COUNT posts to BENCH_URL over BENCH_SLOTS connections that are kept alive, with no Kafka and no Redis.
 * With BENCH_HEADERS=1 each has the headers that penstock sends, which libcurl is slow to write out. */
#include <curl/curl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/epoll.h>

#include "tally.h"

static const char *const job_headers[] = {
    "Idempotency-Key: 2e2278af252f753a46e1de8ecc2d607a",
    "Penstock-Job: charge",
    "Penstock-Tenant: acme",
    "Penstock-Record-Key: t1234",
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
    "User-Agent: penstock/0.2.0",
};

struct slot {
    CURL *easy;
    char id[48];
    struct curl_slist headers; /* The id, then those that all slots share. */
};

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

static void post(CURLM *multi, struct slot *slot, int64_t number)
{
    snprintf(slot->id, sizeof slot->id, "Penstock-Id: %" PRId64, number);
    curl_multi_add_handle(multi, slot->easy);
}

int main(void)
{
    static struct slot slots[1024];
    static char body[201];
    memset(body, 'x', sizeof body - 1);
    int64_t count = setting_number("BENCH_COUNT"), width = setting_number("BENCH_SLOTS"), next = 0;
    require(width <= 1024, "at most 1024 slots");
    curl_global_init(CURL_GLOBAL_DEFAULT);
    struct curl_slist *shared = NULL;
    for (size_t i = 0; i < sizeof job_headers / sizeof job_headers[0] && setting_number("BENCH_HEADERS") != 0; i++)
        shared = curl_slist_append(shared, job_headers[i]);
    poller = epoll_create1(0);
    CURLM *multi = curl_multi_init();
    curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, watch);
    curl_multi_setopt(multi, CURLMOPT_SOCKETDATA, multi);
    curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, note_timeout);
    for (; next < width && next < count; next++) {
        CURL *easy = slots[next].easy = curl_easy_init();
        curl_easy_setopt(easy, CURLOPT_URL, setting("BENCH_URL"));
        curl_easy_setopt(easy, CURLOPT_PROXY, "");
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, body);
        curl_easy_setopt(easy, CURLOPT_PRIVATE, &slots[next]);
        slots[next].headers = (struct curl_slist){slots[next].id, shared};
        curl_easy_setopt(easy, CURLOPT_HTTPHEADER, &slots[next].headers);
        post(multi, &slots[next], next);
    }
    for (;;) {
        int unused = 0;
        turn(multi);
        for (const CURLMsg *message; (message = curl_multi_info_read(multi, &unused)) != NULL;) {
            require(message->data.result == CURLE_OK, curl_easy_strerror(message->data.result));
            char *private = NULL;
            curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &private);
            struct slot *slot = (void *)private;
            curl_multi_remove_handle(multi, slot->easy);
            if (next < count)
                post(multi, slot, next++);
        }
    }
}
