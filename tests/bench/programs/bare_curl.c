/* BENCH_COUNT posts to BENCH_URL over BENCH_SLOTS connections that are kept alive, with no Kafka and no Redis. */
#include <curl/curl.h>
#include <inttypes.h>
#include <string.h>

#include "tally.h"

struct slot {
    CURL *easy;
    struct curl_slist *headers;
};

static void post(CURLM *multi, struct slot *slot, int64_t number)
{
    char header[48];
    snprintf(header, sizeof header, "Penstock-Id: %" PRId64, number);
    curl_slist_free_all(slot->headers);
    slot->headers = curl_slist_append(NULL, header);
    curl_easy_setopt(slot->easy, CURLOPT_HTTPHEADER, slot->headers);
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
    CURLM *multi = curl_multi_init();
    for (; next < width && next < count; next++) {
        CURL *easy = slots[next].easy = curl_easy_init();
        curl_easy_setopt(easy, CURLOPT_URL, setting("BENCH_URL"));
        curl_easy_setopt(easy, CURLOPT_PROXY, "");
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, body);
        curl_easy_setopt(easy, CURLOPT_PRIVATE, &slots[next]);
        post(multi, &slots[next], next);
    }
    for (;;) {
        int unused = 0;
        curl_multi_perform(multi, &unused);
        for (const CURLMsg *message; (message = curl_multi_info_read(multi, &unused)) != NULL;) {
            require(message->data.result == CURLE_OK, curl_easy_strerror(message->data.result));
            char *private = NULL;
            curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &private);
            struct slot *slot = (void *)private;
            curl_multi_remove_handle(multi, slot->easy);
            if (next < count)
                post(multi, slot, next++);
        }
        curl_multi_poll(multi, NULL, 0, 1000, NULL);
    }
}
